// The sums of this many rows with the widest panel take three quarters of the registers.
constexpr int kRowsAtOnce = kRegisters / 4;

// Memory that will be needed next. Products fetch it at an even pace, while they compute.
class Upcoming {
 public:
  static constexpr int kDepthOfAStep = 4;

  static int64_t steps(int64_t rows, int64_t depth) {
    return divide_up(rows, kRowsAtOnce) * (depth / kDepthOfAStep);
  }

  Upcoming(const float* from, int64_t floats, int64_t steps)
      : next_(reinterpret_cast<uintptr_t>(from)),
        pace_(std::min<int64_t>(64, divide_up(floats * sizeof(float), 2 * std::max<int64_t>(steps, 1)))) {}

  GF_INLINE void step() {
    __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);
    __builtin_prefetch(reinterpret_cast<const void*>(next_ + pace_), 0, 2);
    next_ += 2 * pace_;
  }

 private:
  uintptr_t next_, pace_;  // in bytes
};

// Calls work(std::integral_constant) with a panel's width.
template <class Work>
GF_INLINE void with_width(int64_t width, const Work& work) {
  if (width == 3) return work(std::integral_constant<int, 3>());
  if (width == 2) return work(std::integral_constant<int, 2>());
  work(std::integral_constant<int, 1>());
}

// Adds element `at` of each row, times a row of a panel.
template <int kRows, int kWidth>
GF_INLINE void add_products(Vector (&sums)[kRows][kWidth], const float* const (&rows)[kRows], int64_t at,
                            const float* weights) {
  Vector loaded[kWidth];
  GF_UNROLLED for (int j = 0; j < kWidth; ++j) loaded[j] = load(weights + j * kLanes);
  GF_UNROLLED for (int i = 0; i < kRows; ++i) {
    const Vector x = splat(rows[i][at]);
    GF_UNROLLED for (int j = 0; j < kWidth; ++j) sums[i][j] = add_product(sums[i][j], x, loaded[j]);
  }
  asm volatile("" ::: "memory");  // No register is free for loads that are moved ahead.
}

template <int kRows, int kWidth>
GF_INLINE void multiply_rows(const PanelProduct& product, int64_t first, Upcoming& upcoming) {
  constexpr int kStep = kWidth * kLanes;
  const float* rows[kRows];
  Vector sums[kRows][kWidth];
  const float* row = product.rows + first * product.row_stride;
  float* out = product.sums + first * kStep;
  GF_UNROLLED for (int i = 0; i < kRows; ++i) {
    rows[i] = row;
    if (first + i + 1 < product.row_count) row += product.row_stride;  // The last row fills its group.
    GF_UNROLLED for (int j = 0; j < kWidth; ++j) sums[i][j] = Vector{};
  }
  const float* weights = product.panel;
  int64_t at = 0;
  for (; at + Upcoming::kDepthOfAStep <= product.depth; at += Upcoming::kDepthOfAStep) {
    upcoming.step();
    GF_UNROLLED for (int k = 0; k < Upcoming::kDepthOfAStep; ++k, weights += kStep) {
      add_products(sums, rows, at + k, weights);
    }
  }
  GF_UNROLL(1) for (; at < product.depth; ++at, weights += kStep) add_products(sums, rows, at, weights);
  GF_UNROLLED for (int i = 0; i < kRows; ++i) {
    GF_UNROLLED for (int j = 0; j < kWidth; ++j) {
      float* to = out + i * kStep + j * kLanes;
      store(to, product.adds ? load(to) + sums[i][j] : sums[i][j]);
    }
  }
}

template <int kWidth>
GF_INLINE void multiply_panel(const PanelProduct& product, Upcoming& upcoming) {
  int64_t first = 0;
  for (; product.row_count - first > kRowsAtOnce / 2; first += kRowsAtOnce) {
    multiply_rows<kRowsAtOnce, kWidth>(product, first, upcoming);
  }
  if (first + 1 == product.row_count) return multiply_rows<1, kWidth>(product, first, upcoming);
  if (first < product.row_count) multiply_rows<kRowsAtOnce / 2, kWidth>(product, first, upcoming);
}
