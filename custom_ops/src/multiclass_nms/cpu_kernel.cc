// An image's candidates are visited in one descending order across its classes, and the visit ends
// with the last detection that the image may report. Rows are heaps, so the rest is never sorted.
#include "multiclass_nms/cpu_kernel.h"

#include <algorithm>
#include <queue>
#include <utility>

namespace gf::multiclass_nms {
namespace {

constexpr int64_t kScoresPerTask = 1 << 16;

// A row's candidates, handed out best first.
class Candidates {
 public:
  Candidates() = default;

  // `storage` has room for a key for every box.
  Candidates(const Problem& problem, int32_t row, SortKey* storage) : heap_(storage) {
    const int32_t end = (row + 1) * problem.box_count;
    int32_t next = row * problem.box_count;
    // Few scores pass, so whole runs are ruled out with vector comparisons.
    for (; end - next >= kRun; next += kRun) {
      if (any_above(problem.scores + next, problem.score_threshold)) collect(problem, next, next + kRun);
    }
    collect(problem, next, end);
    std::make_heap(heap_, heap_ + size_);
    remaining_ = std::min(size_, problem.max_candidates);
  }

  bool empty() const { return remaining_ == 0; }

  SortKey pop() {
    --remaining_;
    std::pop_heap(heap_, heap_ + size_);
    return heap_[--size_];
  }

 private:
  static constexpr int kRun = 32;

  static bool any_above(const float* scores, float threshold) {
    int above = 0;
    for (int i = 0; i < kRun; ++i) above += scores[i] > threshold;
    return above != 0;
  }

  void collect(const Problem& problem, int32_t begin, int32_t end) {
    // Writing every index and keeping some avoids a branch that cannot be predicted.
    int32_t passed[kRun];
    int count = 0;
    for (int32_t i = begin; i < end; ++i) {
      passed[count] = i;
      count += problem.scores[i] > problem.score_threshold;
    }
    for (int i = 0; i < count; ++i) heap_[size_++] = make_key(problem.scores[passed[i]], passed[i]);
  }

  SortKey* heap_ = nullptr;
  int32_t size_ = 0, remaining_ = 0;
};

// A row's surviving boxes, laid out so that a candidate is compared with several at once.
class Survivors {
 public:
  explicit Survivors(const Problem& problem) : threshold_(problem.overlap_threshold) {}

  // Adds the box unless an earlier one suppresses it.
  bool admit(const Problem& problem, const Box& box) {
    for (const Pack& pack : packs_) {
      if (pack.any_suppresses(box, problem.margin, threshold_)) return false;
    }
    const int lane = count_++ % kLanes;
    if (lane == 0) packs_.emplace_back();
    packs_.back().fill_from(lane, box);
    threshold_ = problem.tighten(threshold_);
    return true;
  }

 private:
  static constexpr int kLanes = 16;

  struct Pack {
    float left[kLanes], top[kLanes], right[kLanes], bottom[kLanes], area[kLanes];

    // Spare lanes repeat the newest box, which changes no answer and needs no mask.
    void fill_from(int lane, const Box& box) {
      for (int i = lane; i < kLanes; ++i) {
        left[i] = box.left, top[i] = box.top, right[i] = box.right, bottom[i] = box.bottom,
        area[i] = box.area;
      }
    }

    bool any_suppresses(const Box& box, float margin, float threshold) const {
      int count = 0;
      for (int i = 0; i < kLanes; ++i) {
        count += suppresses({left[i], top[i], right[i], bottom[i], area[i]}, box, margin, threshold);
      }
      return count != 0;
    }
  };

  std::vector<Pack> packs_;
  int32_t count_ = 0;
  float threshold_;
};

// Selects the detections of `count` rows that compete for one image's allowance.
void select_among(const Problem& problem, int32_t first_row, int32_t count, Candidates* candidates,
                  std::vector<SortKey>* detections) {
  std::vector<Survivors> survivors(count, Survivors(problem));
  std::priority_queue<std::pair<SortKey, int32_t>> leaders;  // the best unvisited candidate of each row
  auto advance = [&](int32_t row) {
    if (!candidates[row].empty()) leaders.emplace(candidates[row].pop(), row);
  };
  for (int32_t row = first_row; row < first_row + count; ++row) advance(row);

  for (int32_t found = 0; found < problem.max_detections && !leaders.empty();) {
    const auto [key, row] = leaders.top();
    leaders.pop();
    if (survivors[row - first_row].admit(problem, problem.box(row, key))) {
      detections[row].push_back(key);
      ++found;
    }
    advance(row);
  }
}

}  // namespace

std::vector<std::vector<SortKey>> select_on_cpu(const Problem& problem, Call& call) {
  std::vector<std::vector<SortKey>> detections(problem.rows());
  if (problem.max_detections == 0) return detections;

  SortKey* storage = call.scratch<SortKey>(problem.rows() * problem.box_count);
  std::vector<Candidates> candidates(problem.rows());
  call.parallel_for(problem.rows(), 1 + kScoresPerTask / problem.box_count, [&](int32_t row) {
    if (row % problem.classes == problem.background) return;
    candidates[row] = Candidates(problem, row, storage + row * problem.box_count);
  });

  // With no allowance to share, classes are as independent as images are.
  const int32_t rivals = problem.limits_detections() ? problem.classes : 1;
  call.parallel_for(problem.rows() / rivals, 1, [&](int32_t group) {
    select_among(problem, group * rivals, rivals, candidates.data(), detections.data());
  });
  return detections;
}

}  // namespace gf::multiclass_nms
