// The product of some rows and a panel: a strip of a matrix, up to three vectors wide, stored row after row.
#pragma once

#include "tuned/common/op.h"

namespace gf::tuned {

constexpr int kWidestPanel = 3;

// Splits `count` things into as few parts of at most `most` as can be, and as evenly.
struct Parts {
  int64_t total, count;

  Parts(int64_t total, int64_t most) : total(total), count(divide_up(total, most)) {}

  int64_t first(int64_t part) const { return part * total / count; }
  int64_t size(int64_t part) const { return first(part + 1) - first(part); }
  int64_t largest() const { return count ? divide_up(total, count) : 0; }
};

struct PanelProduct {
  const float* rows;
  int64_t row_count, row_stride;
  const float* panel;
  int64_t depth;
  float* sums;  // [row_count, rounded up to whole groups of rows; the panel's width]
  bool adds;    // to what `sums` holds
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/common/panel_product.h"
#include "tuned/common/each_set.h"
