namespace arithmetic {

// A plane of an operand. A step is 0 along an axis that is broadcast.
struct Plane {
  const float* data;
  int64_t row_step = 0, step = 0;

  Plane(const Blocked& operand, int64_t image, int64_t channel, const float* neutral) : data(neutral) {
    if (!operand.is_given) return;
    data = operand.plane(image, channel);
    if (operand.height > 1) row_step = operand.width * kLanes;
    if (operand.width > 1) step = kLanes;
  }
};

inline void run(const MultiplyAdd& op, CpuCall& call) {
  constexpr int64_t kPixelsInBand = 512;
  const int64_t channels = op.x.channels, height = op.height, width = op.width, blocks = channels / kLanes;
  float* y = call.output<float>(0, "y", {op.images, channels, height, width});
  if (width == 0) return;
  float ones[kLanes], zeros[kLanes];
  store(ones, splat(1.f));
  store(zeros, splat(-0.f));  // which, unlike 0, keeps the sign of a zero
  const int64_t band_rows = divide_up(kPixelsInBand, width), bands = divide_up(height, band_rows);
  const int64_t cost = std::min(band_rows, height) * width * kLanes;
  call.parallel_for(op.images * blocks * bands, cost, [&](int64_t task) {
    const int64_t image = task / bands / blocks, channel = task / bands % blocks * kLanes;
    const int64_t first = task % bands * band_rows, end = std::min(height, first + band_rows);
    const Plane x(op.x, image, channel, ones), factor(op.factor, image, channel, ones);
    const Plane addend(op.addend, image, channel, zeros);
    float* to = y + (image * channels + channel) * height * width + first * width * kLanes;
    with_activation(op.activation, [&](auto activate) {
      for (int64_t r = first; r < end; ++r) {
        const float *a = x.data + r * x.row_step, *b = factor.data + r * factor.row_step;
        const float* c = addend.data + r / op.rows_per_addend * addend.row_step;
        const int64_t x_step = x.step, factor_step = factor.step, addend_step = addend.step;
        const int64_t repeats = op.columns_per_addend;
        for (int64_t left = width, until_step = repeats; left > 0; --left, to += kLanes) {
          store(to, activate(multiply_add(load(a), load(b), load(c))));
          a += x_step;
          b += factor_step;
          if (--until_step > 0) continue;
          until_step = repeats;
          c += addend_step;
        }
      }
    });
  });
}

}  // namespace arithmetic
