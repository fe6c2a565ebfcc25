// A block for each row. It takes 64 candidates a round, and compares all pairs at once.
#include "detection/nms/suppress.h"

namespace gf::nms {
namespace {

constexpr int kRound = 64;  // candidates; one for each bit of a Mask
using Mask = unsigned long long;

// The state of one row's suppression, in shared memory.
template <class Figure>
struct Round {
  int32_t visited, survivors;  // before this round
  float threshold;
  SortKey keys[kRound];
  Figure figures[kRound];
  Mask suppressed;       // by survivors of earlier rounds
  Mask victims[kRound];  // whom each candidate suppresses if it survives
};

// Each candidate has a team of threads, which share out the figures to compare it with.
template <class Figure>
__device__ void compare(const Problem& problem, int32_t row, const SortKey* survivors, int size,
                        Round<Figure>& round) {
  constexpr int kTeam = kThreads / kRound;
  const int candidate = threadIdx.x % kRound, member = threadIdx.x / kRound;
  if (candidate >= size) return;
  const Figure own = round.figures[candidate];

  bool suppressed = round.keys[candidate] == kWithdrawn;
  for (int32_t i = member; i < round.survivors && !suppressed; i += kTeam) {
    suppressed = problem.suppresses(problem.figure<Figure>(row, survivors[i]), own, round.threshold);
  }
  if (suppressed) {
    atomicOr(&round.suppressed, Mask{1} << candidate);
    return;
  }
  Mask victims = 0;
  for (int later = candidate + 1 + member; later < size; later += kTeam) {
    if (problem.suppresses(own, round.figures[later], round.threshold)) victims |= Mask{1} << later;
  }
  atomicOr(&round.victims[candidate], victims);
}

// The one sequential part: a few bit operations for each survivor.
template <class Figure>
__device__ void settle(const Problem& problem, SortKey* survivors, int size, Round<Figure>& round) {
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

template <class Figure>
__global__ void suppress_rows(Problem problem, Lists lists) {
  __shared__ Round<Figure> round;
  const int32_t row = blockIdx.x, candidates = lists.sizes[row];
  SortKey* list = lists[row];  // Survivors overwrite candidates that have been visited.
  const int thread = threadIdx.x;
  const int32_t limit = min(problem.max_detections, problem.max_of_row);

  if (thread == 0) round.visited = round.survivors = 0, round.threshold = problem.overlap_threshold;
  __syncthreads();
  while (round.visited < candidates && round.survivors < limit) {
    const int size = min(kRound, candidates - round.visited);
    if (thread < size) {
      const SortKey key = round.keys[thread] = list[round.visited + thread];
      round.figures[thread] = key == kWithdrawn ? Figure{} : problem.figure<Figure>(row, key);
      round.victims[thread] = 0;
    }
    if (thread == 0) round.suppressed = 0;
    __syncthreads();
    compare(problem, row, list, size, round);
    __syncthreads();
    if (thread == 0) settle(problem, list, size, round);
    __syncthreads();
  }
  if (thread == 0) lists.sizes[row] = min(round.survivors, limit);
}

}  // namespace

void suppress(CudaCall& call, const Problem& problem, const Lists& candidates) {
  const auto kernel = problem.has_polygons() ? suppress_rows<Polygon> : suppress_rows<Box>;
  launch(call, kernel, problem.rows.count, problem, candidates);
}

}  // namespace gf::nms
