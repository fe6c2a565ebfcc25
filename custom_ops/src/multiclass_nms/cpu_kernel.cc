// An image's candidates are visited in one descending order across its classes, and the visit ends
// with the last detection that the image may report. Rows are heaps, so the rest is never sorted.
#include "multiclass_nms/cpu_kernel.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <utility>

namespace gf::multiclass_nms {
namespace {

constexpr int64_t kScoresPerTask = 1 << 16;

// Orders by falling score, a byte at a time. Ties stay as they were.
void radix_sort(SortKey* keys, int32_t size) {
  std::vector<SortKey> spare(size);
  SortKey *from = keys, *to = spare.data();
  for (int shift = 32; shift < 64; shift += 8, std::swap(from, to)) {
    auto bucket = [shift](SortKey key) { return static_cast<uint8_t>(~key >> shift); };
    int32_t starts[257] = {};
    for (int32_t i = 0; i < size; ++i) ++starts[bucket(from[i]) + 1];
    std::partial_sum(starts, starts + 256, starts);
    for (int32_t i = 0; i < size; ++i) to[starts[bucket(from[i])]++] = from[i];
  }
}

// A row's candidates, handed out best first.
class Candidates {
 public:
  Candidates() = default;

  // `storage` has room for a key for every box.
  Candidates(const Problem& problem, int32_t row, SortKey* storage) : keys_(storage) {
    const int32_t end = (row + 1) * problem.box_count;
    int32_t next = row * problem.box_count;
    // Few scores pass, so whole runs are ruled out with vector comparisons.
    for (; end - next >= kRun; next += kRun) {
      if (any_above(problem.scores + next, problem.score_threshold)) collect(problem, next, next + kRun);
    }
    collect(problem, next, end);
    remaining_ = std::min(size_, problem.max_candidates);

    // A heap costs little until it is popped, so it wins unless most of a long row will be visited.
    sorted_ = !problem.limits_detections() && remaining_ >= kLongRow && remaining_ > size_ / 4;
    if (sorted_) {
      radix_sort(keys_, size_);
    } else {
      for (int32_t parent = size_ / 2 - 1; parent >= 0; --parent) sink(parent, keys_[parent]);
    }
  }

  bool empty() const { return remaining_ == 0; }

  SortKey best() const { return keys_[0]; }

  SortKey pop() {
    --remaining_, --size_;
    if (sorted_) return *keys_++;
    const SortKey popped = best();
    sink(0, keys_[size_]);
    return popped;
  }

 private:
  static constexpr int kRun = 32, kLongRow = 128;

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
    for (int i = 0; i < count; ++i) keys_[size_++] = make_key(problem.scores[passed[i]], passed[i]);
  }

  // Unlike the standard library's heap, this picks the better child without a branch.
  void sink(int32_t hole, SortKey key) {
    const int32_t last = size_ - 1;
    for (int32_t child = 2 * hole + 1; child <= last; child = 2 * hole + 1) {
      if (child < last) child += keys_[child + 1] > keys_[child];
      if (keys_[child] < key) break;
      keys_[hole] = keys_[child];
      hole = child;
    }
    keys_[hole] = key;
  }

  SortKey* keys_ = nullptr;
  int32_t size_ = 0, remaining_ = 0;
  bool sorted_ = false;
};

// A row's surviving boxes, laid out so that a candidate is compared with several at once.
class Survivors {
 public:
  explicit Survivors(const Problem& problem) : threshold_(problem.overlap_threshold) {}

  // Adds the box unless an earlier one suppresses it.
  bool admit(const Problem& problem, const Box& box) {
    if (any_suppresses(box, problem.margin)) return false;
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

    Box operator[](int i) const { return {left[i], top[i], right[i], bottom[i], area[i]}; }
  };

  bool any_suppresses(Box box, float margin) const {
    for (const Pack& pack : packs_) {
      int count = 0;
      for (int i = 0; i < kLanes; ++i) count += suppresses(pack[i], box, margin, threshold_);
      if (count != 0) return true;
    }
    return false;
  }

  std::vector<Pack> packs_;
  int32_t count_ = 0;
  float threshold_;
};

// Selects the detections of `count` rows that compete for one image's allowance.
void select_among(const Problem& problem, int32_t first_row, int32_t count, Candidates* candidates,
                  std::vector<SortKey>* detections) {
  std::vector<Survivors> survivors(count, Survivors(problem));
  std::priority_queue<std::pair<SortKey, int32_t>> leaders;  // the best unvisited candidate of each row
  auto enqueue = [&](int32_t row) {
    if (!candidates[row].empty()) leaders.emplace(candidates[row].best(), row);
  };
  for (int32_t row = first_row; row < first_row + count; ++row) enqueue(row);

  int32_t allowance = problem.max_detections;
  while (!leaders.empty()) {
    const int32_t row = leaders.top().second;
    leaders.pop();
    const SortKey runner_up = leaders.empty() ? 0 : leaders.top().first;
    while (!candidates[row].empty() && candidates[row].best() > runner_up) {
      const SortKey key = candidates[row].pop();
      if (!survivors[row - first_row].admit(problem, problem.box(row, key))) continue;
      detections[row].push_back(key);
      if (--allowance == 0) return;
    }
    enqueue(row);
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
