namespace gemm {

// A band of x and two panels of this depth fit in a second-level cache, or nearly.
constexpr int64_t kMostRows = 128, kMostDepth = 768;
constexpr int64_t kLeastWork = 1 << 14;  // rows times depth that are worth waking a thread for

// Part of the result: some rows, and the columns of one panel.
struct Strip {
  int64_t first_row, rows, first_column;
};

// Turns sums [rows][width] into results.
template <int kWidth>
GF_INLINE void write_strip(const Linear& op, const Strip& strip, const float* sums) {
  const int64_t columns = op.columns, first = strip.first_row * columns + strip.first_column;
  const int last_lanes = std::min<int64_t>(kLanes, columns - strip.first_column - (kWidth - 1) * kLanes);
  float* const y = op.y + first;
  const float* const sum = op.sum ? op.sum + first : nullptr;
  for (int64_t row = 0, rows = strip.rows; row < rows; ++row) {
    GF_UNROLLED for (int j = 0; j < kWidth; ++j, sums += kLanes) {
      const int64_t at = row * columns + j * kLanes;
      if (j + 1 < kWidth || last_lanes == kLanes) {
        store(y + at, sum ? load(sums) + load(sum + at) : load(sums));
      } else {
        store_first(y + at, sum ? load(sums) + load_first(sum + at, last_lanes) : load(sums), last_lanes);
      }
    }
  }
}

GF_INLINE void prefetch_strip(const Linear& op, const Strip& strip) {
  for (int64_t row = strip.first_row; row < strip.first_row + strip.rows; ++row) {
    const int64_t at = row * op.columns + strip.first_column;
    prefetch_vectors<kWidestPanel>(op.y + at, 0);
    if (op.sum) prefetch_vectors<kWidestPanel>(op.sum + at, 0);
  }
}

template <int kWidth>
__attribute__((noinline)) void compute_strip(const Linear& op, const Strip& strip, float* sums,
                                             Upcoming upcoming) {
  const float* panel = op.weights + strip.first_column * op.depth;
  const int64_t step = kWidth * kLanes, filled_rows = round_up(strip.rows, kRowsAtOnce);
  for (int64_t i = 0; i < step; i += kLanes) {
    const Vector bias = load(op.bias + strip.first_column + i);
    for (int64_t row = 0; row < filled_rows; ++row) store(sums + row * step + i, bias);
  }
  for (int64_t first = 0; first < op.depth; first += kMostDepth) {
    const int64_t depth = std::min(kMostDepth, op.depth - first);
    const bool is_last = first + depth == op.depth;
    // Results are written a few rows at a time, so that they reach memory while the next ones are computed.
    for (int64_t row = 0; row < strip.rows; row += 2 * kRowsAtOnce) {
      const int64_t rows = std::min<int64_t>(2 * kRowsAtOnce, strip.rows - row);
      const Strip piece{strip.first_row + row, rows, strip.first_column};
      const float* x = op.x + piece.first_row * op.depth + first;
      float* out = sums + row * step;
      if (is_last) prefetch_strip(op, piece);
      multiply_panel<kWidth>({x, rows, op.depth, panel + first * step, depth, out, true}, upcoming);
      if (!is_last) continue;
      if (op.activation.kind != Activation::kNone) activate_vectors(op.activation, out, out, rows * kWidth);
      write_strip<kWidth>(op, piece, out);
    }
  }
}

// A task multiplies a band of rows with a panel, or a few small ones, and fetches the next panel.
inline void run(const Linear& op, CpuCall& call) {
  const Parts panels(divide_up(op.columns, kLanes), kWidestPanel);
  const Parts bands(divide_up(op.rows, kRowsAtOnce), kMostRows / kRowsAtOnce);
  const int64_t band_rows = bands.largest() * kRowsAtOnce;
  const Parts groups(panels.count, 1 + kLeastWork / (band_rows * op.depth));
  const auto task = [&](int64_t number, float* sums) {
    const int64_t band = number / groups.count, group = number % groups.count;
    const int64_t first_row = bands.first(band) * kRowsAtOnce;
    const int64_t rows = std::min(bands.size(band) * kRowsAtOnce, op.rows - first_row);
    for (int64_t panel = groups.first(group); panel < groups.first(group + 1); ++panel) {
      const int64_t next = (panel + 1) % panels.count, floats = op.depth * kLanes;
      const Upcoming upcoming(op.weights + panels.first(next) * floats, panels.size(next) * floats,
                              Upcoming::steps(rows, op.depth));
      const Strip strip{first_row, rows, panels.first(panel) * kLanes};
      with_width(panels.size(panel), [&](auto width) { compute_strip<width>(op, strip, sums, upcoming); });
    }
  };
  const int64_t cost = band_rows * op.depth * groups.largest() * kLanes;
  parallel_with_scratch(call, bands.count * groups.count, cost, band_rows * kWidestPanel * kLanes, task);
}

}  // namespace gemm
