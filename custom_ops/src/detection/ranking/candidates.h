// Ranking on the CPU.
#pragma once

#include <algorithm>

#include "detection/ranking/rows.h"

namespace gf {

// A row's candidates, handed out best first.
class Candidates {
 public:
  enum class Visit { kSome, kAll };

  Candidates() = default;

  // `storage` has room for a key for every score of every row.
  Candidates(const ScoreRows& rows, int32_t row, SortKey* storage, Visit visit);

  int32_t size() const { return remaining_; }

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

}  // namespace gf
