#include "detection/ranking/candidates.h"

#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

namespace gf {
namespace {

constexpr int kRun = 32, kLongRow = 128;

// Writes a key for each score in [begin, end) that is above the threshold, and returns how many.
int32_t collect_above(float threshold, const float* scores, int32_t begin, int32_t end, SortKey* keys) {
  int32_t size = 0;
  auto collect = [&](int32_t first, int32_t last) {
    // Writing every index and keeping some avoids a branch that cannot be predicted.
    int32_t passed[kRun];
    int count = 0;
    for (int32_t i = first; i < last; ++i) {
      passed[count] = i;
      count += scores[i] > threshold;
    }
    for (int i = 0; i < count; ++i) keys[size++] = make_key(scores[passed[i]], passed[i]);
  };
  // Few scores pass, so whole runs are ruled out with vector comparisons.
  for (; end - begin >= kRun; begin += kRun) {
    const float* run = scores + begin;
    int above = 0;
    for (int i = 0; i < kRun; ++i) above += run[i] > threshold;
    if (above != 0) collect(begin, begin + kRun);
  }
  collect(begin, end);
  return size;
}

// Guesses, from a sample, a threshold that about twice `rows.limit` scores of a long row are above.
float guess_threshold(const ScoreRows& rows, const float* scores) {
  constexpr int32_t kStep = 61, kFewestInSample = 8;
  const int32_t wanted = 2 * (rows.limit / kStep) + kFewestInSample;
  if (rows.size / kStep < 2 * wanted) return rows.threshold;
  std::vector<float> sample;
  for (int32_t i = 0; i < rows.size; i += kStep) {
    if (scores[i] > rows.threshold) sample.push_back(scores[i]);
  }
  if (static_cast<int32_t>(sample.size()) <= wanted) return rows.threshold;
  std::nth_element(sample.begin(), sample.begin() + wanted, sample.end(), std::greater());
  return sample[wanted];
}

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

}  // namespace

Candidates::Candidates(const ScoreRows& rows, int32_t row, SortKey* storage, Visit visit) {
  if (rows.skips(row)) return;
  const int32_t begin = row * rows.size, end = begin + rows.size;
  keys_ = storage + begin;
  auto collect = [&](float threshold) {
    vectorised([&] { size_ = collect_above(threshold, rows.scores, begin, end, keys_); });
  };
  // Where every score is a candidate, the limit alone thins them out. A guess that was too high is undone.
  const float guess =
      rows.threshold == -INFINITY ? guess_threshold(rows, rows.scores + begin) : rows.threshold;
  collect(guess);
  if (size_ < rows.limit && guess != rows.threshold) collect(rows.threshold);
  remaining_ = std::min(size_, rows.limit);

  // A heap costs little until it is popped, so it wins unless most of a long row will be visited.
  sorted_ = visit == Visit::kAll && remaining_ >= kLongRow && remaining_ > size_ / 4;
  if (sorted_) {
    radix_sort(keys_, size_);
  } else {
    for (int32_t parent = size_ / 2 - 1; parent >= 0; --parent) sink(parent, keys_[parent]);
  }
}

}  // namespace gf
