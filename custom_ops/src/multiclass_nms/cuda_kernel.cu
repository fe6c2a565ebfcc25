// Six steps, all sized from the shapes alone, so that the host waits only for the final count:
//
//   sort_tiles     a block for each tile of a row: threshold, then bitonic sort in shared memory
//   merge_tiles    a thread for each candidate: its rank in the row, by bisecting every tile
//   suppress       a block for each row: 64 candidates a round, all pairs compared at once
//   trim           a thread for each survivor: its rank in the image, by bisecting every row
//   place_rows     a prefix sum, which gives each row its place in the output
//   write_outputs  a thread for each detection
#include <algorithm>

#include "cuda_launch.h"
#include "multiclass_nms/cuda_kernel.h"

namespace gf::multiclass_nms {
namespace {

constexpr int kThreads = 256;
constexpr int kTile = 1024;  // scores; a power of two
constexpr int kRound = 64;   // candidates; one for each bit of a Mask
using Mask = unsigned long long;

// Lists of keys, each in descending order, at a fixed distance from one another.
struct Lists {
  SortKey* keys;
  int32_t* sizes;
  int32_t capacity;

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

// Divides the scratch buffer. Without a buffer it only measures.
struct Workspace {
  int32_t tiles_per_row;
  Lists tiles;
  Lists rows;       // candidates, and then survivors
  int32_t* taken;   // [rows] how many of the survivors are detections
  int32_t* starts;  // [rows + 1]
  size_t bytes = 0;

  Workspace(const Problem& problem, void* scratch) {
    tiles_per_row = (problem.box_count + kTile - 1) / kTile;
    const size_t row_count = problem.rows(), tile_count = row_count * tiles_per_row;
    tiles.capacity = std::min(kTile, problem.max_candidates);
    rows.capacity = problem.max_candidates;
    tiles.keys =
        carve<SortKey>(scratch, tile_count * tiles.capacity);  // the widest type first, for alignment
    rows.keys = carve<SortKey>(scratch, row_count * rows.capacity);
    tiles.sizes = carve<int32_t>(scratch, tile_count);
    rows.sizes = carve<int32_t>(scratch, row_count);
    taken = carve<int32_t>(scratch, row_count);
    starts = carve<int32_t>(scratch, row_count + 1);
  }

  template <class T>
  T* carve(void* scratch, size_t count) {
    T* part = scratch ? reinterpret_cast<T*>(static_cast<char*>(scratch) + bytes) : nullptr;
    bytes += count * sizeof(T);
    return part;
  }
};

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

__global__ void sort_tiles(Problem problem, Workspace work) {
  __shared__ SortKey keys[kTile];
  __shared__ int count;
  const int32_t tile = blockIdx.x, row = tile / work.tiles_per_row;
  const int32_t begin = row * problem.box_count + tile % work.tiles_per_row * kTile;
  const bool background = row % problem.classes == problem.background;
  const int32_t end = background ? begin : min(begin + kTile, (row + 1) * problem.box_count);

  for (int i = threadIdx.x; i < kTile; i += kThreads) keys[i] = 0;  // sorts last
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  for (int32_t i = begin + threadIdx.x; i < end; i += kThreads) {
    const float score = problem.scores[i];
    if (score > problem.score_threshold) keys[atomicAdd(&count, 1)] = make_key(score, i);
  }
  __syncthreads();

  int padded = 1;
  while (padded < count) padded *= 2;
  sort_descending(keys, padded);

  const int size = min(count, work.tiles.capacity);
  for (int i = threadIdx.x; i < size; i += kThreads) work.tiles[tile][i] = keys[i];
  if (threadIdx.x == 0) work.tiles.sizes[tile] = size;
}

__global__ void merge_tiles(Workspace work) {
  const int32_t tile = blockIdx.x, row = tile / work.tiles_per_row, first = row * work.tiles_per_row;
  const int32_t limit = work.rows.capacity;
  for (int i = threadIdx.x; i < work.tiles.sizes[tile]; i += kThreads) {
    const SortKey key = work.tiles[tile][i];
    const int32_t rank = work.tiles.rank(key, first, work.tiles_per_row, limit);
    if (rank < limit) work.rows[row][rank] = key;
  }
  if (tile == first && threadIdx.x == 0) {
    const SortKey worse_than_all = 0;
    work.rows.sizes[row] = min(limit, work.tiles.rank(worse_than_all, first, work.tiles_per_row, limit));
  }
}

// The state of one row's suppression, in shared memory.
struct Round {
  int32_t visited, survivors;  // before this round
  float threshold;
  SortKey keys[kRound];
  Box boxes[kRound];
  Mask suppressed;       // by survivors of earlier rounds
  Mask victims[kRound];  // whom each candidate suppresses if it survives
};

// Each candidate has a team of threads, which share out the boxes to compare it with.
__device__ void compare(const Problem& problem, int32_t row, const SortKey* survivors, int size,
                        Round& round) {
  constexpr int kTeam = kThreads / kRound;
  const int candidate = threadIdx.x % kRound, member = threadIdx.x / kRound;
  if (candidate >= size) return;
  const Box box = round.boxes[candidate];

  for (int32_t i = member; i < round.survivors; i += kTeam) {
    if (suppresses(problem.box(row, survivors[i]), box, problem.margin, round.threshold)) {
      atomicOr(&round.suppressed, Mask{1} << candidate);
      return;
    }
  }
  Mask victims = 0;
  for (int later = candidate + 1 + member; later < size; later += kTeam) {
    if (suppresses(box, round.boxes[later], problem.margin, round.threshold)) victims |= Mask{1} << later;
  }
  atomicOr(&round.victims[candidate], victims);
}

// The one sequential part: a few bit operations for each survivor.
__device__ void settle(const Problem& problem, SortKey* survivors, int size, Round& round) {
  Mask alive = ~round.suppressed & (~Mask{0} >> (kRound - size));
  while (alive) {
    const int winner = __ffsll(alive) - 1;
    survivors[round.survivors++] = round.keys[winner];
    alive &= ~(round.victims[winner] | Mask{1} << winner);

    const float tightened = problem.tighten(round.threshold);
    if (tightened != round.threshold) {  // The masks are out of date, so the round ends here.
      round.threshold = tightened;
      round.visited += winner + 1;
      return;
    }
  }
  round.visited += size;
}

__global__ void suppress(Problem problem, Workspace work) {
  __shared__ Round round;
  const int32_t row = blockIdx.x, candidates = work.rows.sizes[row];
  SortKey* list = work.rows[row];  // Survivors overwrite candidates that have been visited.
  const int thread = threadIdx.x;

  if (thread == 0) round.visited = round.survivors = 0, round.threshold = problem.overlap_threshold;
  __syncthreads();
  while (round.visited < candidates && round.survivors < problem.max_detections) {
    const int size = min(kRound, candidates - round.visited);
    if (thread < size) {
      round.keys[thread] = list[round.visited + thread];
      round.boxes[thread] = problem.box(row, round.keys[thread]);
      round.victims[thread] = 0;
    }
    if (thread == 0) round.suppressed = 0;
    __syncthreads();
    compare(problem, row, list, size, round);
    __syncthreads();
    if (thread == 0) settle(problem, list, size, round);
    __syncthreads();
  }
  if (thread == 0) work.rows.sizes[row] = round.survivors;
}

__global__ void trim(Problem problem, Workspace work) {
  __shared__ int32_t taken;
  const int32_t row = blockIdx.x, first = row - row % problem.classes, limit = problem.max_detections;

  if (threadIdx.x == 0) taken = 0;
  __syncthreads();
  for (int32_t i = threadIdx.x; i < work.rows.sizes[row]; i += kThreads) {
    if (problem.limits_detections() &&
        work.rows.rank(work.rows[row][i], first, problem.classes, limit) >= limit)
      break;
    atomicAdd(&taken, 1);
  }
  __syncthreads();
  if (threadIdx.x == 0) work.taken[row] = taken;
}

// One block. Each thread sums a span of rows, and the block scans those sums.
__global__ void place_rows(int32_t rows, Workspace work) {
  __shared__ int32_t sums[kThreads];
  const int thread = threadIdx.x;
  const int32_t span = (rows + kThreads - 1) / kThreads, begin = thread * span, end = min(begin + span, rows);

  int32_t own = 0;
  for (int32_t row = begin; row < end; ++row) own += work.taken[row];
  int32_t through_own = own;
  for (int gap = 1; gap < kThreads; gap *= 2) {
    sums[thread] = through_own;
    __syncthreads();
    if (thread >= gap) through_own += sums[thread - gap];
    __syncthreads();
  }

  int32_t start = through_own - own;
  for (int32_t row = begin; row < end; ++row) work.starts[row] = start, start += work.taken[row];
  if (thread == kThreads - 1) work.starts[rows] = through_own;
}

// A block for each row and for each image, whichever are more: an empty batch has images but no rows.
__global__ void write_outputs(Problem problem, Workspace work, Outputs outputs) {
  const int32_t row = blockIdx.x, image = blockIdx.x;
  if (row < problem.rows()) {
    for (int32_t i = threadIdx.x; i < work.taken[row]; i += kThreads) {
      write_detection(problem, row, work.rows[row][i], outputs, work.starts[row] + i);
    }
  }
  if (image < problem.images && threadIdx.x == 0) {
    outputs.counts[image] = work.starts[(image + 1) * problem.classes] - work.starts[image * problem.classes];
  }
}

}  // namespace

size_t gf_multiclass_nms_scratch_bytes(const Problem* problem) { return Workspace(*problem, nullptr).bytes; }

int gf_multiclass_nms_select(const Problem* problem, void* scratch, int32_t* total, void* stream) {
  const Workspace work(*problem, scratch);
  const int32_t rows = problem->rows(), tiles = rows * work.tiles_per_row;
  Queue queue(stream);
  queue.launch(sort_tiles, tiles, kThreads, *problem, work);
  queue.launch(merge_tiles, tiles, kThreads, work);
  queue.launch(suppress, rows, kThreads, *problem, work);
  queue.launch(trim, rows, kThreads, *problem, work);
  queue.launch(place_rows, 1, kThreads, rows, work);
  queue.fetch(total, work.starts + rows);
  return queue.status();
}

int gf_multiclass_nms_write(const Problem* problem, void* scratch, const Outputs* outputs, void* stream) {
  Queue queue(stream);
  const int32_t blocks = std::max(problem->rows(), problem->images);
  queue.launch(write_outputs, blocks, kThreads, *problem, Workspace(*problem, scratch), *outputs);
  return queue.status();
}

}  // namespace gf::multiclass_nms
