#if GF_LANES == 8
namespace integer_linear {

constexpr int64_t kWidth = IntegerLinear::kWidth, kGroup = IntegerLinear::kGroup;
constexpr int64_t kGroupBytes = kWidth * kGroup;  // of a panel: one cache line
constexpr int kTileRows = 4;
constexpr int64_t kMostRows = 128;  // of a band, whose levels stay in a second-level cache
constexpr int64_t kPanelsOfATask = 4;
constexpr int64_t kLevelsAtOnce = 4 * kLanes;

// The rows of x, as levels.
struct Rows {
  uint8_t* levels;  // [rows, stride]
  int64_t stride;
  float* peaks;
};

GF_INLINE Vector load_up_to(const float* from, int64_t count) {
  return count >= kLanes ? load(from) : load_first(from, count);
}

// Returns what the top level has to stand for, or NaN if the row is not finite.
GF_INLINE float peak_of(const float* x, int64_t depth, int zero) {
  Vector highest[2] = {}, lowest[2] = {}, nans[2] = {};
  const auto take = [&](int side, Vector next) __attribute__((always_inline)) {
    highest[side] = larger(highest[side], next);
    lowest[side] = smaller(lowest[side], next);
    nans[side] = Vector(Bits(nans[side]) | Bits(next - next));
  };
  int64_t at = 0;
  for (; at + 2 * kLanes <= depth; at += 2 * kLanes) {
    take(0, load(x + at));
    take(1, load(x + at + kLanes));
  }
  for (; at < depth; at += kLanes) take(0, load_up_to(x + at, depth - at));
  const float stretch = float(-double(255 - zero) / zero);
  const Vector peaks = larger(larger(highest[0], highest[1]), smaller(lowest[0], lowest[1]) * stretch);
  float peak = std::numeric_limits<float>::min();
  for (int lane = 0; lane < kLanes; ++lane) peak = std::max(peak, peaks[lane]);
  return peak + sum_of_lanes(nans[0] + nans[1]);
}

// It rounds as the nodes that it replaces do. `levels` has room for a multiple of kLevelsAtOnce.
GF_INLINE void quantize(const float* x, int64_t depth, float peak, int zero, uint8_t* levels) {
  const float inverse = 1 / peak, step = float(1.0 / (255 - zero));
  const __m256i shift = _mm256_set1_epi16(zero), order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
  for (int64_t at = 0; at < depth; at += kLevelsAtOnce) {
    __m256i parts[4];
    GF_UNROLLED for (int i = 0; i < 4; ++i) {
      const int64_t first = at + i * kLanes;
      const Vector next = first < depth ? load_up_to(x + first, depth - first) : Vector{};
      parts[i] = _mm256_cvtps_epi32(next * inverse / step);
    }
    const __m256i low = _mm256_adds_epi16(_mm256_packs_epi32(parts[0], parts[1]), shift);
    const __m256i high = _mm256_adds_epi16(_mm256_packs_epi32(parts[2], parts[3]), shift);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(levels + at),
                        _mm256_permutevar8x32_epi32(_mm256_packus_epi16(low, high), order));
  }
}

GF_INLINE __m256i load_integers(const void* from) {
  return _mm256_loadu_si256(static_cast<const __m256i*>(from));
}

// Adds four products to each sum. Compilers would regroup the additions, and spill the sums.
GF_INLINE void add_group(__m256i& sums, __m256i levels, __m256i weights, __m256i ones) {
  const __m256i products = _mm256_madd_epi16(_mm256_maddubs_epi16(levels, weights), ones);
  asm("vpaddd %1, %0, %0" : "+x"(sums) : "x"(products));
}

// Writes results [kRows][kWidth], before their activation, and fetches `upcoming` at an even pace.
template <int kRows>
__attribute__((noinline)) void multiply_tile(const IntegerLinear& op, const Rows& rows, int64_t first_row,
                                             int64_t panel, float* results, uintptr_t upcoming,
                                             int64_t pace) {
  const int64_t groups = divide_up(op.depth, kGroup), column = panel * kWidth, stride = rows.stride;
  const int8_t* weights = op.weights + panel * groups * kGroupBytes;
  const uint8_t* levels = rows.levels + first_row * stride;
  const __m256i ones = _mm256_set1_epi16(1);
  __m256i sums[kRows][2];
  GF_UNROLLED for (int i = 0; i < kRows; ++i) {
    GF_UNROLLED for (int j = 0; j < 2; ++j) sums[i][j] = load_integers(op.offsets + column + j * kLanes);
  }
  GF_UNROLL(2)
  for (int64_t left = groups; left > 0; --left, weights += kGroupBytes, levels += kGroup, upcoming += pace) {
    __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
    const __m256i first = load_integers(weights), second = load_integers(weights + sizeof(__m256i));
    GF_UNROLLED for (int i = 0; i < kRows; ++i) {
      int32_t group;
      std::memcpy(&group, levels + i * stride, sizeof group);
      const __m256i repeated = _mm256_set1_epi32(group);
      add_group(sums[i][0], repeated, first, ones);
      add_group(sums[i][1], repeated, second, ones);
    }
  }
  GF_UNROLLED for (int i = 0; i < kRows; ++i) {
    GF_UNROLLED for (int j = 0; j < 2; ++j) {
      const int64_t at = column + j * kLanes;
      const Vector product = Vector(_mm256_cvtepi32_ps(sums[i][j])) * load(op.steps + at);
      store(results + i * kWidth + j * kLanes, product * rows.peaks[first_row + i] + load(op.bias + at));
    }
  }
}

GF_INLINE void write_tile(const IntegerLinear& op, int64_t first_row, int64_t count, int64_t panel,
                          float* results) {
  if (op.activation.kind != Activation::kNone) activate_vectors(op.activation, results, results, 2 * count);
  const int64_t width = std::min(kWidth, op.columns - panel * kWidth);
  float* y = op.y + first_row * op.columns + panel * kWidth;
  for (int64_t i = 0; i < count; ++i, y += op.columns, results += kWidth) {
    if (width < kWidth) {
      std::memcpy(y, results, width * sizeof(float));
    } else {
      store(y, load(results));
      store(y + kLanes, load(results + kLanes));
    }
  }
}

// Multiplies a band of rows with one panel, and fetches the next.
__attribute__((noinline)) inline void multiply_band(const IntegerLinear& op, const Rows& rows, int64_t first,
                                                    int64_t end, int64_t panel) {
  const int64_t groups = divide_up(op.depth, kGroup);
  const int64_t pace = divide_up(kGroupBytes, divide_up(end - first, kTileRows));
  uintptr_t upcoming = reinterpret_cast<uintptr_t>(op.weights) + (panel + 1) * groups * kGroupBytes;
  float results[kTileRows * kWidth];
  for (int64_t row = first; row < end; row += kTileRows, upcoming += pace * groups) {
    static constexpr decltype(&multiply_tile<1>) kTiles[] = {multiply_tile<1>, multiply_tile<2>,
                                                             multiply_tile<3>, multiply_tile<4>};
    const int64_t count = std::min<int64_t>(kTileRows, end - row);
    kTiles[count - 1](op, rows, row, panel, results, upcoming, pace);
    write_tile(op, row, count, panel, results);
  }
}

__attribute__((noinline)) inline void quantize_row(const IntegerLinear& op, const Rows& rows, int64_t row) {
  const float* x = op.x + row * op.depth;
  rows.peaks[row] = peak_of(x, op.depth, op.zero);
  quantize(x, op.depth, rows.peaks[row], op.zero, rows.levels + row * rows.stride);
}

inline void run(const IntegerLinear& op, CpuCall& call) {
  const int64_t stride = round_up(op.depth, kLevelsAtOnce);
  const Rows rows{call.scratch<uint8_t>(op.rows * stride), stride, call.scratch<float>(op.rows)};
  call.parallel_for(op.rows, 4 * op.depth, [&](int64_t row) { quantize_row(op, rows, row); });

  const Parts bands(divide_up(op.rows, kTileRows), kMostRows / kTileRows);
  const Parts groups(divide_up(op.columns, kWidth), kPanelsOfATask);
  const int64_t cost = bands.largest() * kTileRows * op.depth * groups.largest() * kWidth / 2;
  call.parallel_for(bands.count * groups.count, cost, [&](int64_t number) {
    const int64_t band = number / groups.count, group = number % groups.count;
    const int64_t end = std::min(bands.first(band + 1) * kTileRows, op.rows);
    for (int64_t panel = groups.first(group); panel < groups.first(group + 1); ++panel) {
      multiply_band(op, rows, bands.first(band) * kTileRows, end, panel);
    }
  });
}

}  // namespace integer_linear
#endif
