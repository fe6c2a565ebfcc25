// A block for each 32 cells of a plane. Classes pass through a tile of shared memory, so that both the
// reads (along cells) and the writes (along classes) are of neighbouring addresses.
#include "detection/yolo_box/op.h"
#include "graphferry/cuda.h"

namespace gf::yolo_box {
namespace {

constexpr int kSide = 32;

__global__ void decode_tiles(YoloBox op, int32_t groups) {
  __shared__ float confidences[kSide], tile[kSide][kSide + 1];  // the spare column avoids bank conflicts
  const int32_t plane = blockIdx.x / groups, first_cell = blockIdx.x % groups * kSide;
  const int cells = min(kSide, op.cells() - first_cell), lane = threadIdx.x % kSide,
            warp = threadIdx.x / kSide;
  if (warp == 0 && lane < cells) {
    confidences[lane] = op.confidence(plane, first_cell + lane);
    op.write_box(plane, first_cell + lane, confidences[lane]);
  }

  for (int32_t first_label = 0; first_label < op.class_num; first_label += kSide) {
    const int labels = min(kSide, op.class_num - first_label);
    __syncthreads();
    for (int label = warp; label < labels && lane < cells; label += kThreads / kSide) {
      const float* logits = op.channel(plane, 5 + first_label + label) + first_cell;
      tile[label][lane] = op.is_doubtful(confidences[lane]) ? 0 : confidences[lane] * sigmoid(logits[lane]);
    }
    __syncthreads();
    for (int cell = warp; cell < cells && lane < labels; cell += kThreads / kSide) {
      op.scores[(plane * op.cells() + first_cell + cell) * op.class_num + first_label + lane] =
          tile[lane][cell];
    }
  }
}

}  // namespace

void YoloBox::run(CudaCall& call) {
  allocate_outputs(call);
  const int32_t groups = divide_up(cells(), kSide);
  launch(call, decode_tiles, images * anchor_count * groups, *this, groups);
}

}  // namespace gf::yolo_box
