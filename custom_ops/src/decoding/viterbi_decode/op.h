// The best path of tags through a linear-chain CRF.
//
// `totals[step][tag]` is the score of the best path that has this tag at this step.
#pragma once

#include "declarations.h"

namespace gf::viterbi_decode {

// NaN counts as -inf. Of equal scores the first wins.
struct Best {
  float score = -INFINITY;
  int32_t tag = 0;

  GF_HOST_DEVICE void consider(float other_score, int32_t other_tag) {
    if (other_score > score) score = other_score, tag = other_tag;
  }
};

struct ViterbiDecode : declared::ViterbiDecode {
  int32_t longest = 0;

  void prepare() {
    require(steps > 0 && tags > include_bos_eos_tag,
            "there must be a step and a tag, and two tags with include_bos_eos_tag");
    for (int32_t i = 0; i < sequences; ++i) {
      require(0 <= lengths[i] && lengths[i] <= steps, "lengths must be from 0 to the number of steps");
      longest = std::max<int32_t>(longest, lengths[i]);
    }
  }

  GF_HOST_DEVICE const float* emissions(int32_t sequence, int32_t step) const {
    return potentials + (sequence * steps + step) * tags;
  }

  // Paddle takes the last row of the transitions for the start, and the row before it for the stop.
  GF_HOST_DEVICE float first_total(int32_t sequence, int32_t tag) const {
    return emissions(sequence, 0)[tag] + (include_bos_eos_tag ? transitions[(tags - 1) * tags + tag] : 0);
  }

  // A sequence of length 0 is scored by its first step, with no stop.
  GF_HOST_DEVICE Best best_ending(const float* totals, int32_t length) const {
    const bool stops = include_bos_eos_tag && length > 0;
    Best best;
    for (int32_t tag = 0; tag < tags; ++tag)
      best.consider(totals[tag] + (stops ? transitions[(tags - 2) * tags + tag] : 0), tag);
    return best;
  }

  GF_HOST_DEVICE Best best_before(const float* earlier_totals, int32_t tag) const {
    Best best;
    for (int32_t from = 0; from < tags; ++from)
      best.consider(earlier_totals[from] + transitions[from * tags + tag], from);
    return best;
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::viterbi_decode
