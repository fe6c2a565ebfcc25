// Rows of scores, whose best are wanted in order. Every detection op starts with this.
#pragma once

#include "detection/ranking/sort_key.h"

namespace gf {

// A row's candidates are its best `limit` scores above the threshold. NaN is never above it. Keys
// index the scores as a whole, so ties go to the lower row and then to the lower column.
struct ScoreRows {
  const float* scores;  // [count, size]
  int32_t count, size;
  float threshold;
  int32_t limit;                         // at most `size`
  int32_t classes = 1, background = -1;  // the rows of one class can be left out

  GF_HOST_DEVICE bool skips(int32_t row) const { return row % classes == background; }

  GF_HOST_DEVICE int32_t column(int32_t row, SortKey key) const { return index_of(key) - row * size; }
};

// A negative limit means none.
inline int32_t capped(int32_t count, int32_t limit) { return limit < 0 || count < limit ? count : limit; }

}  // namespace gf
