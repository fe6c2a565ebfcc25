namespace layer_norm {

// Rows go together, so that the sums of one fill the waits of another.
template <int kRows>
void normalize(const LayerNorm& op, const float* x, float* y, int64_t width) {
  const int64_t whole = width - width % kLanes;
  const float share = 1.f / width;
  Vector sums[kRows] = {};
  for (int64_t i = 0; i < whole; i += kLanes) {
    GF_UNROLLED for (int r = 0; r < kRows; ++r) sums[r] += load(x + r * width + i);
  }
  float means[kRows], factors[kRows];
  GF_UNROLLED for (int r = 0; r < kRows; ++r) {
    float sum = sum_of_lanes(sums[r]);
    GF_UNROLL(1) for (int64_t i = whole; i < width; ++i) sum += x[r * width + i];
    means[r] = sum / width;
    sums[r] = Vector{};
  }
  for (int64_t i = 0; i < whole; i += kLanes) {
    GF_UNROLLED for (int r = 0; r < kRows; ++r) {
      const Vector centred = load(x + r * width + i) - means[r];
      sums[r] = multiply_add(centred, centred, sums[r]);
    }
  }
  GF_UNROLLED for (int r = 0; r < kRows; ++r) {
    float sum = sum_of_lanes(sums[r]);
    GF_UNROLL(1) for (int64_t i = whole; i < width; ++i) {
      sum += (x[r * width + i] - means[r]) * (x[r * width + i] - means[r]);
    }
    factors[r] = 1 / std::sqrt(sum * share + op.epsilon);
  }
  const float *scales = op.scale, *shifts = op.shift;
  for (int64_t i = 0; i < whole; i += kLanes) {
    const Vector scale = load(scales + i), shift = load(shifts + i);
    GF_UNROLLED for (int r = 0; r < kRows; ++r) {
      __builtin_prefetch(x + (r + kRows) * width + i);
      store(y + r * width + i, multiply_add((load(x + r * width + i) - means[r]) * factors[r], scale, shift));
    }
  }
  GF_UNROLL(1) for (int64_t i = whole; i < width; ++i) {
    for (int r = 0; r < kRows; ++r) {
      y[r * width + i] = (x[r * width + i] - means[r]) * factors[r] * scales[i] + shifts[i];
    }
  }
}

inline void run(const LayerNorm& op, CpuCall& call) {
  constexpr int kRows = 4;
  float* y = call.output<float>(0, "y", op.shape);
  const int64_t width = op.shape.back(), rows = element_count(op.shape) / width;
  call.parallel_for(divide_up(rows, kRows), kRows * width, [&](int64_t task) {
    int64_t row = task * kRows;
    if (row + kRows <= rows) return normalize<kRows>(op, op.x + row * width, y + row * width, width);
    for (; row < rows; ++row) normalize<1>(op, op.x + row * width, y + row * width, width);
  });
}

}  // namespace layer_norm
