// A thread for each channel of each pixel. Neighbouring threads read neighbouring memory.
#include "graphferry/cuda.h"
#include "image/warping/op.h"

namespace gf::warping {
namespace {

template <class Op>
__global__ void draw_elements(Op op) {
  if (thread_index() >= op.pixels * op.channels) return;
  const int32_t element = thread_index(), pixel = element / op.channels, line = pixel / op.out_width;
  const Neighbours<Op> neighbours(op, line / op.out_height, line % op.out_height, pixel % op.out_width);
  op.y[element] = neighbours.template value<false>(element % op.channels);
}

template <class Op>
void draw(CudaCall& call, Op& op) {
  op.allocate_outputs(call, op.out_height, op.out_width);
  launch(call, draw_elements<Op>, blocks_for(op.pixels * op.channels), op);
}

}  // namespace

void CropAndResize::run(CudaCall& call) { draw(call, *this); }

void ProjectiveTransform::run(CudaCall& call) { draw(call, *this); }

}  // namespace gf::warping
