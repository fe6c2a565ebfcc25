// One block. In each turn its threads decay their shares of the scores, and vote for the next box.
#include "detection/soft_nms/op.h"
#include "graphferry/cuda.h"

namespace gf::soft_nms {
namespace {

// The whole block calls this.
__device__ SortKey best_in_block(SortKey own) {
  __shared__ SortKey keys[kThreads];
  const int thread = threadIdx.x;
  keys[thread] = own;
  __syncthreads();
  // Two rounds of 16 wait less than eight rounds of 2.
  constexpr int kGroup = 16;
  if (thread < kGroup) {
    for (int i = thread; i < kThreads; i += kGroup) own = keys[i] > own ? keys[i] : own;
    keys[thread] = own;
  }
  __syncthreads();
  for (int i = 0; i < kGroup; ++i) own = keys[i] > own ? keys[i] : own;
  __syncthreads();
  return own;
}

// A score in `current` is only ever touched by one thread.
__global__ void keep_in_turns(SoftNms op, float* current) {
  const int thread = threadIdx.x;
  Box newest{};
  int32_t turn = 0;
  for (; turn < op.slots; ++turn) {
    SortKey own = 0;
    for (int32_t i = thread; i < op.box_count; i += kThreads) {
      float score = turn == 0 ? op.scores[i] : current[i];
      if (turn > 0 && op.is_candidate(score)) score = op.decayed(score, overlap(newest, op.box(i), 0));
      current[i] = score;
      if (op.is_candidate(score) && op.key(i, score) > own) own = op.key(i, score);
    }
    const SortKey best = best_in_block(own);
    if (best == 0) break;
    const int32_t index = index_of(best);
    newest = op.box(index);
    if (own == best) op.indices[turn] = index, op.kept_scores[turn] = current[index], current[index] = NAN;
  }
  if (thread == 0) op.count[0] = turn;
  for (int32_t i = turn + thread; i < op.slots; i += kThreads) op.indices[i] = 0, op.kept_scores[i] = 0;
}

}  // namespace

void SoftNms::run(CudaCall& call) {
  allocate_outputs(call, slots);
  launch(call, keep_in_turns, 1, *this, call.scratch<float>(box_count));
}

}  // namespace gf::soft_nms
