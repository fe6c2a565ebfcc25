namespace recurrent {

constexpr int kRowsInRegisters = 3;
constexpr int64_t kCachedWeights = 1 << 17;  // floats that stay in a second-level cache

GF_INLINE Vector sigmoid(Vector x) { return 1.f / one_plus_exp_of_minus(x); }

// Near 0, a series keeps the digits that the subtraction would lose.
GF_INLINE Vector hyperbolic_tangent(Vector x) {
  const Vector square = x * x;
  const Vector series = multiply_add(multiply_add(square, -17.f / 315, 2.f / 15), square, -1.f / 3);
  return square < 0.0625f ? multiply_add(series * square, x, x) : 2.f / one_plus_exp_of_minus(x + x) - 1.f;
}

// Some rows that take their steps together, and their memory.
struct Band {
  int64_t first_row, rows;
  float *h, *c;     // [rows, width]
  float* products;  // of h and the weights: [rows, width / kLanes, gates, kLanes]
};

// Multiplies the states from `row` on with the weights of one block of units.
template <int kGates, int kRows>
__attribute__((noinline)) void multiply_states(const Recurrent& op, const Band& band, int64_t row,
                                               int64_t block) {
  constexpr int kSets = kRows == 1 ? 2 : 1;  // One row has too few sums to hide the latency of each.
  const int64_t units = op.units, width = op.width;
  const float* h = band.h + row * width;
  const float* weights = op.weights + block * units * kGates * kLanes;
  Vector sums[kSets][kRows][kGates] = {};
  const auto add_unit = [&](int set, int64_t unit) __attribute__((always_inline)) {
    Vector states[kRows];
    GF_UNROLLED for (int i = 0; i < kRows; ++i) states[i] = splat(h[i * width + unit]);
    GF_UNROLLED for (int j = 0; j < kGates; ++j) {
      const Vector weight = in_register(load(weights + (unit * kGates + j) * kLanes));
      GF_UNROLLED for (int i = 0; i < kRows; ++i) {
        sums[set][i][j] = add_product(sums[set][i][j], states[i], weight);
      }
    }
  };
  int64_t unit = 0;
  GF_UNROLL(1) for (; unit + kSets <= units; unit += kSets) {
    GF_UNROLLED for (int set = 0; set < kSets; ++set) add_unit(set, unit + set);
  }
  if (kSets > 1 && unit < units) add_unit(0, unit);
  GF_UNROLLED for (int i = 0; i < kRows; ++i) {
    float* out = band.products + ((row + i) * width + block * kLanes) * kGates;
    GF_UNROLLED for (int j = 0; j < kGates; ++j) {
      store(out + j * kLanes, kSets == 1 ? sums[0][i][j] : sums[0][i][j] + sums[kSets - 1][i][j]);
    }
  }
}

// Every second step goes backwards, and so begins with the weights that are still in the cache.
template <int kGates>
void multiply_band(const Recurrent& op, const Band& band, bool backwards) {
  const int64_t blocks = op.width / kLanes;
  for (int64_t i = 0; i < blocks; ++i) {
    const int64_t block = backwards ? blocks - 1 - i : i;
    for (int64_t row = 0; row < band.rows; row += kRowsInRegisters) {
      if (band.rows - row == 1) {
        multiply_states<kGates, 1>(op, band, row, block);
      } else if (band.rows - row == 2) {
        multiply_states<kGates, 2>(op, band, row, block);
      } else {
        multiply_states<kGates, kRowsInRegisters>(op, band, row, block);
      }
    }
  }
}

// Finishes one step of one row. Each loop is short enough for the processor to overlap its turns.
template <int kGates>
__attribute__((noinline)) void update(const Recurrent& op, const float* sums, float* products, float* h,
                                      float* c) {
  const int64_t width = op.width;
  for (int64_t at = 0; at < width * kGates; at += kGates * kLanes) {
    GF_UNROLLED for (int j = 0; j < (kGates - 1) * kLanes; j += kLanes) {
      store(products + at + j, sigmoid(load(sums + at + j) + load(products + at + j)));
    }
  }
  for (int64_t at = 0; at < width; at += kLanes) {
    const float* gate = products + at * kGates;
    const Vector of_x = load(sums + at * kGates + (kGates - 1) * kLanes);
    const Vector of_h = load(gate + (kGates - 1) * kLanes);
    if (kGates == kLstmGates) {
      const Vector kept = load(gate + 2 * kLanes) * load(c + at);
      store(c + at, multiply_add(load(gate), hyperbolic_tangent(of_x + of_h), kept));
    } else {
      const Vector candidate =
          hyperbolic_tangent(multiply_add(load(gate + kLanes), of_h + load(op.bias + at), of_x));
      store(h + at, multiply_add(load(gate), load(h + at) - candidate, candidate));
    }
  }
  for (int64_t at = 0; kGates == kLstmGates && at < width; at += kLanes) {
    store(h + at, load(products + at * kGates + kLanes) * hyperbolic_tangent(load(c + at)));
  }
}

// As in onnxruntime, a row of no steps ends with states of zeros.
inline void start_row(const Recurrent& op, int64_t row, const float* first, float* state) {
  std::fill_n(state, op.width, 0.f);
  if (first && op.length(row) > 0) std::copy_n(first + row * op.units, op.units, state);
}

template <int kGates>
void run_band(const Recurrent& op, const Band& band) {
  const int64_t units = op.units, width = op.width;
  int64_t longest = 0;
  for (int64_t i = 0, row = band.first_row; i < band.rows; ++i, ++row) {
    start_row(op, row, op.first_h, band.h + i * width);
    start_row(op, row, op.first_c, band.c + i * width);
    longest = std::max(longest, op.length(row));
    for (int64_t t = op.length(row); t < op.steps; ++t) {
      std::fill_n(op.y + (t * op.rows + row) * units, units, 0.f);
    }
  }
  for (int64_t step = 0; step < longest; ++step) {
    multiply_band<kGates>(op, band, step % 2);
    for (int64_t i = 0, row = band.first_row; i < band.rows; ++i, ++row) {
      if (step >= op.length(row)) continue;
      const int64_t place = (op.is_reversed ? op.length(row) - 1 - step : step) * op.rows + row;
      float* h = band.h + i * width;
      update<kGates>(op, op.sums + place * width * kGates, band.products + i * width * kGates, h,
                     band.c + i * width);
      std::copy_n(h, units, op.y + place * units);
    }
  }
  for (int64_t i = 0, row = band.first_row; i < band.rows; ++i, ++row) {
    std::copy_n(band.h + i * width, units, op.last_h + row * units);
    std::copy_n(band.c + i * width, units, op.last_c + row * units);
  }
}

// A task takes a band through all its steps. Weights that come from further away serve more rows at once.
inline void run(const Recurrent& op, CpuCall& call) {
  const int64_t weights = op.width * op.units * op.gates;
  const Parts bands(op.rows, kRowsInRegisters * (weights <= kCachedWeights ? 1 : 2));
  const int64_t states = bands.largest() * op.width;
  const auto task = [&](int64_t number, float* memory) {
    const Band band{bands.first(number), bands.size(number), memory, memory + states, memory + 2 * states};
    op.gates == kLstmGates ? run_band<kLstmGates>(op, band) : run_band<kGruGates>(op, band);
  };
  parallel_with_scratch(call, bands.count, op.steps * weights, (2 + op.gates) * states, task);
}

}  // namespace recurrent
