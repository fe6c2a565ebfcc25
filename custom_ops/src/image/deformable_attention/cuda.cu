// A thread for each few channels of one query's head. Neighbouring threads read neighbouring memory.
#include "graphferry/cuda.h"
#include "image/deformable_attention/op.h"

namespace gf::deformable_attention {
namespace {

// Aligned, so that one instruction loads it.
template <int kWidth>
struct alignas(kWidth * sizeof(float)) Channels {
  float at[kWidth];
};

template <int kWidth>
__global__ void attend_channels(DeformableAttention op) {
  const int32_t packs = op.channels / kWidth;
  if (thread_index() >= op.images * op.queries * op.heads * packs) return;
  const int32_t own = thread_index(), sum = own / packs, image = sum / (op.queries * op.heads);
  const int32_t stride = op.heads * packs;
  const auto* rows =
      reinterpret_cast<const Channels<kWidth>*>(op.value) + image * op.pixels * stride + own % stride;

  Channels<kWidth> total{};
  for (int32_t i = 0, sample = sum * op.levels * op.points; i < op.levels; ++i) {
    const Level level = op.level[i];
    for (int32_t point = 0; point < op.points; ++point, ++sample) {
      const Between x(op.locations[2 * sample], level.width), y(op.locations[2 * sample + 1], level.height);
      for (int number = 0; number < 4; ++number) {
        const Corner corner(number, level, x, y, op.weights[sample]);
        const Channels<kWidth> row = corner.pixel < 0 ? Channels<kWidth>{} : rows[corner.pixel * stride];
        for (int channel = 0; channel < kWidth; ++channel)
          total.at[channel] += corner.weight * row.at[channel];
      }
    }
  }
  reinterpret_cast<Channels<kWidth>*>(op.attended)[own] = total;
}

bool is_aligned(const float* data) { return reinterpret_cast<uintptr_t>(data) % alignof(Channels<4>) == 0; }

}  // namespace

void DeformableAttention::run(CudaCall& call) {
  allocate_outputs(call);
  const int32_t size = images * queries * heads * channels;
  if (channels % 4 == 0 && is_aligned(value) && is_aligned(attended)) {
    launch(call, attend_channels<4>, blocks_for(size / 4), *this);
  } else {
    launch(call, attend_channels<1>, blocks_for(size), *this);
  }
}

}  // namespace gf::deformable_attention
