// A sum is one head of one query. A task first works out every corner of a few sums, many at a time, and
// then adds up the rows that they name in registers.
#include "image/deformable_attention/op.h"

namespace gf::deformable_attention {
namespace {

constexpr int32_t kSamplesInTask = 512;

// The level of each of a task's samples, in columns, so that locating them vectorises.
struct Levels {
  std::vector<int32_t> heights, widths, first_pixels;

  Levels(const DeformableAttention& op, int32_t samples) {
    for (int32_t sample = 0; sample < samples; ++sample) {
      const Level& level = op.level[sample / op.points % op.levels];
      heights.push_back(level.height), widths.push_back(level.width),
          first_pixels.push_back(level.first_pixel);
    }
  }
};

class Corners {
 public:
  Corners(const DeformableAttention& op, const Levels& levels, int32_t first_sample, int32_t count)
      : pixels_(new int32_t[size_t{4} * count]), weights_(new float[size_t{4} * count]) {
    const float *locations = op.locations + 2 * first_sample, *attention = op.weights + first_sample;
#pragma GCC ivdep
    for (int64_t i = 0; i < count; ++i) {
      const Level level{levels.heights[i], levels.widths[i], levels.first_pixels[i]};
      const Between x(locations[2 * i], level.width), y(locations[2 * i + 1], level.height);
      for (int number = 0; number < 4; ++number) {
        const Corner corner(number, level, x, y, attention[i]);
        pixels_[4 * i + number] = corner.pixel, weights_[4 * i + number] = corner.weight;
      }
    }
  }

  // Sums `kWidth` channels over the samples [begin, end). `rows` points at the first of them in pixel 0.
  template <int kWidth>
  void sum(int64_t begin, int64_t end, const float* rows, int64_t stride, float* out) const {
    static constexpr float kOutside[kWidth] = {};
    float sums[kWidth] = {};
    for (int64_t i = 4 * begin; i < 4 * end; ++i) {
      // A branch here could not be predicted, and would stop loads from overlapping.
      const float* choices[] = {rows + std::max(pixels_[i], 0) * stride, kOutside};
      const float *row = choices[pixels_[i] < 0], weight = weights_[i];
#pragma GCC unroll 4  // Unrolled in full before it is vectorised, the loop would stay scalar.
      for (int channel = 0; channel < kWidth; ++channel) sums[channel] += weight * row[channel];
    }
    std::copy_n(sums, kWidth, out);
  }

 private:
  std::unique_ptr<int32_t[]> pixels_;
  std::unique_ptr<float[]> weights_;
};

void attend(const DeformableAttention& op, const Levels& levels, int32_t first_sum, int32_t count) {
  const int32_t samples = op.levels * op.points, stride = op.heads * op.channels;
  const Corners corners(op, levels, first_sum * samples, count * samples);
  for (int32_t sum = first_sum, begin = 0; sum < first_sum + count; ++sum, begin += samples) {
    const int32_t image = sum / (op.queries * op.heads), end = begin + samples;
    const float* rows = op.value + image * op.pixels * stride + sum % op.heads * op.channels;
    float* out = op.attended + sum * op.channels;
    int32_t done = 0;
    for (; done + 32 <= op.channels; done += 32) corners.sum<32>(begin, end, rows + done, stride, out + done);
    for (; done + 8 <= op.channels; done += 8) corners.sum<8>(begin, end, rows + done, stride, out + done);
    for (; done < op.channels; ++done) corners.sum<1>(begin, end, rows + done, stride, out + done);
  }
}

const Registration<DeformableAttention> registration;

}  // namespace

void DeformableAttention::run(CpuCall& call) {
  allocate_outputs(call);
  const int32_t sums = images * queries * heads, samples = levels * points;
  const int32_t in_task = std::min(sums, 1 + (kSamplesInTask - 1) / std::max(samples, 1));
  if (sums == 0) return;
  const Levels of_samples(*this, in_task * samples);
  call.parallel_for(
      (sums + in_task - 1) / in_task, int64_t{4} * kSamplesInTask * channels, [&](int32_t task) {
        vectorised(
            [&] { attend(*this, of_samples, task * in_task, std::min(in_task, sums - task * in_task)); });
      });
}

}  // namespace gf::deformable_attention
