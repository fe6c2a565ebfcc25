// A task is one head of a few queries. It first works out every corner, many at a time, and then sums
// the rows that they name in registers.
#include "deformable_attention/op.h"

namespace gf::deformable_attention {
namespace {

constexpr int32_t kQueriesInTask = 32;

// The corners of a task's samples, as [level][corner][query][point].
class Corners {
 public:
  Corners(const DeformableAttention& op, int32_t first_sum, int32_t queries)
      : run_(queries * op.points), pixels_(size_t{4} * op.levels * run_), weights_(pixels_.size()) {
    std::vector<float> gathered(size_t{3} * run_);
    float *x = gathered.data(), *y = x + run_, *attention = y + run_;
    for (int32_t level = 0; level < op.levels; ++level) {
      for (int32_t query = 0, i = 0; query < queries; ++query) {
        int32_t sample = ((first_sum + query * op.heads) * op.levels + level) * op.points;
        for (int32_t point = 0; point < op.points; ++point, ++sample, ++i) {
          x[i] = op.locations[2 * sample], y[i] = op.locations[2 * sample + 1],
          attention[i] = op.weights[sample];
        }
      }
      locate<0>(op.level[level], x, y, attention, 4 * level);
      locate<1>(op.level[level], x, y, attention, 4 * level);
      locate<2>(op.level[level], x, y, attention, 4 * level);
      locate<3>(op.level[level], x, y, attention, 4 * level);
    }
  }

  // Sums `kWidth` channels for one query. `rows` points at the first of them in pixel 0.
  template <int kWidth>
  void sum(const DeformableAttention& op, int32_t query, const float* rows, float* out) const {
    static constexpr float kOutside[kWidth] = {};
    const int64_t stride = op.heads * op.channels;
    float sums[kWidth] = {};
    for (size_t begin = query * op.points; begin < pixels_.size(); begin += run_) {
      for (size_t i = begin; i < begin + op.points; ++i) {
        const float* row = pixels_[i] < 0 ? kOutside : rows + pixels_[i] * stride;
        for (int channel = 0; channel < kWidth; ++channel) sums[channel] += weights_[i] * row[channel];
      }
    }
    std::copy_n(sums, kWidth, out);
  }

 private:
  template <int kCorner>
  void locate(Level level, const float* x, const float* y, const float* attention, size_t first_run) {
    int32_t* pixels = pixels_.data() + (first_run + kCorner) * run_;
    float* weights = weights_.data() + (first_run + kCorner) * run_;
    for (int32_t i = 0, count = run_; i < count; ++i) {
      const Corner corner(kCorner, level, {x[i], level.width}, {y[i], level.height}, attention[i]);
      pixels[i] = corner.pixel, weights[i] = corner.weight;
    }
  }

  int32_t run_;
  std::vector<int32_t> pixels_;
  std::vector<float> weights_;
};

void attend(const DeformableAttention& op, int32_t image, int32_t head, int32_t first_query) {
  const int32_t queries = std::min(kQueriesInTask, op.queries - first_query);
  const int32_t first_sum = (image * op.queries + first_query) * op.heads + head;
  const Corners corners(op, first_sum, queries);
  const float* rows = op.value + (image * op.pixels * op.heads + head) * op.channels;
  for (int32_t query = 0; query < queries; ++query) {
    float* out = op.attended + (first_sum + query * op.heads) * op.channels;
    int32_t done = 0;
    for (; done + 32 <= op.channels; done += 32) corners.sum<32>(op, query, rows + done, out + done);
    for (; done + 8 <= op.channels; done += 8) corners.sum<8>(op, query, rows + done, out + done);
    for (; done < op.channels; ++done) corners.sum<1>(op, query, rows + done, out + done);
  }
}

const Registration<DeformableAttention> registration;

}  // namespace

void DeformableAttention::run(CpuCall& call) {
  allocate_outputs(call);
  const int32_t groups = (queries + kQueriesInTask - 1) / kQueriesInTask;
  const int64_t cost = int64_t{kQueriesInTask} * levels * points * 4 * channels;
  // Tasks of one head follow one another, so that its share of the value stays in the cache.
  call.parallel_for(images * heads * groups, cost, [&](int32_t task) {
    const int32_t plane = task / groups;
    vectorised([&] { attend(*this, plane / heads, plane % heads, task % groups * kQueriesInTask); });
  });
}

}  // namespace gf::deformable_attention
