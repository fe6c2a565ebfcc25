// A task for each row of each picture. The channels of a pixel are blended with vector instructions.
#include "image/warping/op.h"

namespace gf::warping {
namespace {

template <bool kInside, class Op>
void write_pixel(const Neighbours<Op> neighbours, int32_t channels, float* __restrict pixel) {
  for (int32_t channel = 0; channel < channels; ++channel)
    pixel[channel] = neighbours.template value<kInside>(channel);
}

template <class Op>
void draw(CpuCall& call, Op& op) {
  op.allocate_outputs(call, op.out_height, op.out_width);
  call.parallel_for(op.pixels / op.out_width, int64_t{op.out_width} * op.channels, [&](int32_t line) {
    vectorised([&, own = op] {
      float* pixel = own.y + line * own.out_width * own.channels;
      for (int32_t column = 0; column < own.out_width; ++column, pixel += own.channels) {
        const Neighbours<Op> neighbours(own, line / own.out_height, line % own.out_height, column);
        if (neighbours.are_inside()) {
          write_pixel<true>(neighbours, own.channels, pixel);
        } else {
          write_pixel<false>(neighbours, own.channels, pixel);
        }
      }
    });
  });
}

const Registration<CropAndResize> crop_and_resize;
const Registration<ProjectiveTransform> projective_transform;

}  // namespace

void CropAndResize::run(CpuCall& call) { draw(call, *this); }

void ProjectiveTransform::run(CpuCall& call) { draw(call, *this); }

}  // namespace gf::warping
