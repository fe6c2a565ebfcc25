// A block for each sequence, and a thread for each tag. Only the steps, and the way back, are in turn.
#include "decoding/viterbi_decode/op.h"
#include "graphferry/cuda.h"

namespace gf::viterbi_decode {
namespace {

// Each sequence has two rows of `totals`, which take turns, and a row of `origins` for each step.
__global__ void decode_sequences(ViterbiDecode op, const int64_t* lengths, float* totals, int32_t* origins) {
  const int32_t sequence = blockIdx.x, length = lengths[sequence];
  totals += int64_t{2} * sequence * op.tags;
  origins += sequence * op.longest * op.tags;
  int64_t* path = op.paths + sequence * op.longest;

  for (int32_t step = length + threadIdx.x; step < op.longest; step += kThreads) path[step] = 0;
  for (int32_t tag = threadIdx.x; tag < op.tags; tag += kThreads) totals[tag] = op.first_total(sequence, tag);
  __syncthreads();
  for (int32_t step = 1; step < length; ++step) {
    for (int32_t tag = threadIdx.x; tag < op.tags; tag += kThreads) {
      const Best best = op.best_before(totals + (step - 1) % 2 * op.tags, tag);
      totals[step % 2 * op.tags + tag] = best.score + op.emissions(sequence, step)[tag];
      origins[step * op.tags + tag] = best.tag;
    }
    __syncthreads();
  }

  if (threadIdx.x != 0) return;
  const Best best = op.best_ending(totals + max(length - 1, 0) % 2 * op.tags, length);
  op.scores[sequence] = best.score;
  for (int32_t step = length - 1, tag = best.tag; step >= 0; --step) {
    path[step] = tag;
    if (step > 0) tag = origins[step * op.tags + tag];
  }
}

}  // namespace

void ViterbiDecode::run(CudaCall& call) {
  allocate_outputs(call, longest);
  const int64_t* device_lengths = upload(call, std::vector<int64_t>(lengths, lengths + sequences));
  float* totals = call.scratch<float>(int64_t{2} * sequences * tags);
  launch(call, decode_sequences, sequences, *this, device_lengths, totals,
         call.scratch<int32_t>(sequences * longest * tags));
}

}  // namespace gf::viterbi_decode
