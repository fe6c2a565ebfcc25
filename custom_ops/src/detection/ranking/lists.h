// Ranking with CUDA. Everything is sized from the shapes alone, so the host need not wait.
#pragma once

#include "detection/ranking/rows.h"
#include "graphferry/cuda.h"

namespace gf {

// Lists of keys, each in descending order, at a fixed distance from one another.
struct Lists {
  SortKey* keys;
  int32_t* sizes;
  int32_t capacity;

  Lists(CudaCall& call, int64_t count, int32_t capacity)
      : keys(call.scratch<SortKey>(count * capacity)),
        sizes(call.scratch<int32_t>(count)),
        capacity(capacity) {}

  __device__ SortKey* operator[](int32_t list) const { return keys + int64_t{list} * capacity; }

  // How many keys of `count` lists beat `key`. It stops counting once it has reached `limit`.
  __device__ int32_t rank(SortKey key, int32_t first, int32_t count, int32_t limit) const {
    int32_t better = 0;
    for (int32_t list = first; list < first + count && better < limit; ++list) {
      int32_t low = 0, high = sizes[list];
      while (low < high) {
        const int32_t middle = low + (high - low) / 2;
        if ((*this)[list][middle] > key) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      better += low;
    }
    return better;
  }
};

// The candidates of each row.
Lists rank_rows(CudaCall& call, const ScoreRows& rows);

// Lays `count` runs of these sizes end to end. Returns where each starts, and then the total.
const int32_t* place_runs(CudaCall& call, const int32_t* sizes, int32_t count);

// The whole block calls this. Returns the sum of `own` over this thread and those before it.
__device__ inline int32_t sum_through_own(int32_t own) {
  __shared__ int32_t sums[kThreads];
  const int thread = threadIdx.x;
  for (int gap = 1; gap < kThreads; gap *= 2) {
    sums[thread] = own;
    __syncthreads();
    if (thread >= gap) own += sums[thread - gap];
    __syncthreads();
  }
  return own;
}

// This thread's share of [begin, end), where the block's threads take equal spans in order.
struct Span {
  int32_t begin, end;

  __device__ Span(int32_t all_begin, int32_t all_end) {
    const int32_t size = static_cast<int32_t>(divide_up(all_end - all_begin, kThreads));
    begin = all_begin + static_cast<int32_t>(threadIdx.x) * size;
    end = min(begin + size, all_end);
  }
};

}  // namespace gf
