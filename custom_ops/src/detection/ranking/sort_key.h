// A score and an index in one integer, so that sorting needs no rule for ties.
#pragma once

#include <cstdint>
#include <cstring>

#include "graphferry/portability.h"

namespace gf {

// The higher score has the greater key; of equal scores, the lower index has. No key is 0.
using SortKey = uint64_t;

GF_HOST_DEVICE SortKey make_key(float score, int32_t index) {
  if (score == 0) score = 0;  // -0 ties with +0
  uint32_t bits;
  memcpy(&bits, &score, sizeof bits);
  const uint32_t ordered = bits >> 31 ? ~bits : bits | 0x80000000u;
  return SortKey{ordered} << 32 | ~static_cast<uint32_t>(index);
}

GF_HOST_DEVICE int32_t index_of(SortKey key) { return static_cast<int32_t>(~key); }

}  // namespace gf
