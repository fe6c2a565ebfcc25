//   sort_tiles   a block for each tile of a row: threshold, then bitonic sort in shared memory
//   merge_tiles  a thread for each candidate: its rank in the row, by bisecting every tile
#include "detection/ranking/lists.h"

namespace gf {
namespace {

constexpr int kTile = 2048;  // scores; a power of two

// The whole block sorts shared memory. `size` is a power of two.
__device__ void sort_descending(SortKey* keys, int size) {
  for (int run = 2; run <= size; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      for (int pair = threadIdx.x; pair < size / 2; pair += kThreads) {
        const int low = 2 * pair - (pair & (gap - 1)), high = low + gap;
        const SortKey a = keys[low], b = keys[high];
        if ((a < b) == ((low & run) == 0)) keys[low] = b, keys[high] = a;
      }
      __syncthreads();
    }
  }
}

__global__ void sort_tiles(ScoreRows rows, int32_t tiles_per_row, Lists tiles) {
  __shared__ SortKey keys[kTile];
  __shared__ int count;
  const int32_t tile = blockIdx.x, row = tile / tiles_per_row;
  const int32_t begin = row * rows.size + tile % tiles_per_row * kTile;
  const int32_t end = rows.skips(row) ? begin : min(begin + kTile, (row + 1) * rows.size);

  for (int i = threadIdx.x; i < kTile; i += kThreads) keys[i] = 0;  // sorts last
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  for (int32_t i = begin + threadIdx.x; i < end; i += kThreads) {
    const float score = rows.scores[i];
    if (score > rows.threshold) keys[atomicAdd(&count, 1)] = make_key(score, i);
  }
  __syncthreads();

  int padded = 1;
  while (padded < count) padded *= 2;
  sort_descending(keys, padded);

  const int size = min(count, tiles.capacity);
  for (int i = threadIdx.x; i < size; i += kThreads) tiles[tile][i] = keys[i];
  if (threadIdx.x == 0) tiles.sizes[tile] = size;
}

__global__ void merge_tiles(Lists tiles, int32_t tiles_per_row, Lists merged) {
  const int32_t tile = blockIdx.x, row = tile / tiles_per_row, first = row * tiles_per_row;
  const int32_t limit = merged.capacity;
  for (int i = threadIdx.x; i < tiles.sizes[tile]; i += kThreads) {
    const SortKey key = tiles[tile][i];
    const int32_t rank = tiles.rank(key, first, tiles_per_row, limit);
    if (rank >= limit) break;
    merged[row][rank] = key;
  }
  if (tile == first && threadIdx.x == 0) {
    int32_t total = 0;
    for (int32_t i = first; i < first + tiles_per_row; ++i) total += tiles.sizes[i];
    merged.sizes[row] = min(limit, total);
  }
}

// One block. Each thread sums a span of the runs, and the block scans those sums.
__global__ void find_starts(const int32_t* sizes, int32_t count, int32_t* starts) {
  const Span span(0, count);
  int32_t own = 0;
  for (int32_t run = span.begin; run < span.end; ++run) own += sizes[run];
  int32_t start = sum_through_own(own) - own;
  for (int32_t run = span.begin; run < span.end; ++run) starts[run] = start, start += sizes[run];
  if (threadIdx.x == kThreads - 1) starts[count] = start;
}

}  // namespace

Lists rank_rows(CudaCall& call, const ScoreRows& rows) {
  const int32_t tiles_per_row = std::max<int32_t>(1, divide_up(rows.size, kTile));
  const int64_t tile_count = int64_t{rows.count} * tiles_per_row;
  const Lists tiles(call, tile_count, std::min(kTile, rows.limit));
  launch(call, sort_tiles, tile_count, rows, tiles_per_row, tiles);
  if (tiles_per_row == 1) return tiles;

  const Lists merged(call, rows.count, rows.limit);
  launch(call, merge_tiles, tile_count, tiles, tiles_per_row, merged);
  return merged;
}

const int32_t* place_runs(CudaCall& call, const int32_t* sizes, int32_t count) {
  int32_t* starts = call.scratch<int32_t>(count + 1);
  launch(call, find_starts, 1, sizes, count, starts);
  return starts;
}

}  // namespace gf
