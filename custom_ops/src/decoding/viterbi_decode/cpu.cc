// The forward pass keeps scores only, which vectorises. The way back works out again, for the one tag of
// each step that matters, where its best score came from.
#include "decoding/viterbi_decode/op.h"

namespace gf::viterbi_decode {
namespace {

void advance(const ViterbiDecode& op, const float* earlier, const float* emissions,
             float* __restrict totals) {
  const int32_t tags = op.tags;
  std::fill_n(totals, tags, -INFINITY);
  for (int32_t from = 0; from < tags; ++from) {
    const float* transitions = op.transitions + from * tags;
    for (int32_t tag = 0; tag < tags; ++tag)
      totals[tag] = std::max(totals[tag], earlier[from] + transitions[tag]);
  }
  for (int32_t tag = 0; tag < tags; ++tag) totals[tag] += emissions[tag];
}

void decode(const ViterbiDecode& op, int32_t sequence) {
  const int32_t length = op.lengths[sequence], last = std::max(length - 1, 0);
  std::vector<float> table((last + 1) * op.tags);
  auto totals = [&](int32_t step) { return table.data() + step * op.tags; };
  for (int32_t tag = 0; tag < op.tags; ++tag) totals(0)[tag] = op.first_total(sequence, tag);
  for (int32_t step = 1; step < length; ++step)
    advance(op, totals(step - 1), op.emissions(sequence, step), totals(step));

  Best best = op.best_ending(totals(last), length);
  op.scores[sequence] = best.score;
  int64_t* path = op.paths + sequence * op.longest;
  std::fill(path + length, path + op.longest, 0);
  for (int32_t step = length - 1; step >= 0; --step) {
    path[step] = best.tag;
    if (step > 0) best = op.best_before(totals(step - 1), best.tag);
  }
}

const Registration<ViterbiDecode> registration;

}  // namespace

void ViterbiDecode::run(CpuCall& call) {
  allocate_outputs(call, longest);
  call.parallel_for(sequences, int64_t{longest} * tags * tags,
                    [&](int32_t sequence) { vectorised([&] { decode(*this, sequence); }); });
}

}  // namespace gf::viterbi_decode
