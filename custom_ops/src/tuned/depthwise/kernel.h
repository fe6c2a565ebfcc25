namespace depthwise {

// One block of one image. The steps are the floats from pixel to pixel.
struct Plane {
  const float *x, *filter, *bias;
  float* y;
  int64_t x_step, y_step;
};

// What one row of results is made of: the rows of the filter that are not on padding.
struct Row {
  const float *x, *filter;
  int64_t count, step;  // `step` is the floats of x from one of them to the next
  float* y;

  GF_INLINE Row(const Plane& plane, const Sweep& down, const Sweep& across, int64_t row) {
    int64_t top = down.start(row), bottom = top + down.span() - 1;
    filter = plane.filter;
    count = down.taps;
    for (; count > 0 && top < 0; --count, top += down.dilation) filter += across.taps * kLanes;
    for (; count > 0 && bottom >= down.inputs; --count) bottom -= down.dilation;
    x = plane.x + (count > 0 ? top : 0) * across.inputs * plane.x_step;
    step = down.dilation * across.inputs * plane.x_step;
    y = plane.y + row * across.outputs * plane.y_step;
  }
};

constexpr int kPixels = 8;  // in a strip

// Each input is loaded once, and goes to all the results that need it. `start` is the strip's first input.
template <int kTaps, int kStride, bool kAtEdge>
GF_INLINE void add_strip(Vector (&sums)[kPixels], const Row& row, int64_t start, int64_t width,
                         int64_t step) {
  constexpr int kInputs = (kPixels - 1) * kStride + kTaps;
  const int64_t begin = kAtEdge ? std::max<int64_t>(-start, 0) : 0, end = width - start;
  const float *inputs = row.x + (start + begin) * step, *filter = row.filter;
  GF_UNROLL(1)
  for (int64_t left = row.count; left > 0; --left, inputs += row.step, filter += kTaps * kLanes) {
    Vector weights[kTaps];
    GF_UNROLLED for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load(filter + tap * kLanes);
    const float* x = inputs;
    GF_UNROLLED for (int i = 0; i < kInputs; ++i) {
      if (kAtEdge && i < kTaps - 1 && i < begin) continue;
      if (kAtEdge && i >= end) break;
      const Vector input = load(x);
      x = opaque(x + step);
      GF_UNROLLED for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int tap = i - pixel * kStride;
        if (0 <= tap && tap < kTaps) sums[pixel] = add_product(sums[pixel], input, weights[tap]);
      }
    }
  }
}

// For any width, stride, dilation and padding.
GF_INLINE void add_any_strip(Vector (&sums)[kPixels], const Row& row, int64_t start, const Sweep& across,
                             int64_t step) {
  for (int64_t r = 0; r < row.count; ++r) {
    const float* x = row.x + r * row.step;
    for (int64_t tap = 0; tap < across.taps; ++tap) {
      const Vector weight = load(row.filter + (r * across.taps + tap) * kLanes);
      int64_t column = start + tap * across.dilation;
      GF_UNROLLED for (Vector& sum : sums) {
        if (0 <= column && column < across.inputs) sum = multiply_add(load(x + column * step), weight, sum);
        column += across.stride;
      }
    }
  }
}

// kTaps is 0 for any filter. Otherwise the padding on either side must be less than that.
template <int kTaps, int kStride>
void convolve(const Plane& given, const Window& window, int64_t first_row, int64_t end_row) {
  const Plane plane = given;  // copies, which no store can change
  const Sweep down = window.down, across = window.across;
  constexpr int kFloatsAhead = 384;
  const bool is_streamed = kTaps == 3 && across.outputs >= 4 * kPixels && plane.x_step == kLanes;
  const int64_t fresh_rows = std::min(down.stride, down.taps);
  for (int64_t r = first_row; r < end_row; ++r) {
    const Row row(plane, down, across, r);
    float* y = row.y;
    int64_t start = -across.before;
    for (int64_t left = across.outputs; left > 0; left -= kPixels, start += kPixels * across.stride) {
      Vector sums[kPixels];
      GF_UNROLLED for (Vector& sum : sums) sum = load(plane.bias);
      if (is_streamed) {
        GF_UNROLLED for (int i = 0; i < kPixels * kLanes; i += 16) __builtin_prefetch(y + kFloatsAhead + i);
        for (int64_t back = 1; back <= fresh_rows; ++back) {
          const float* x = row.x + (row.count - back) * row.step + start * kLanes + kFloatsAhead;
          GF_UNROLLED for (int i = 0; i < kPixels * kStride * kLanes; i += 16) __builtin_prefetch(x + i);
        }
      }
      if constexpr (kTaps == 0) {
        add_any_strip(sums, row, start, across, plane.x_step);
      } else if (start >= 0 && start + (kPixels - 1) * kStride + kTaps <= across.inputs) {
        add_strip<kTaps, kStride, false>(sums, row, start, across.inputs, plane.x_step);
      } else {
        add_strip<kTaps, kStride, true>(sums, row, start, across.inputs, plane.x_step);
      }
      GF_UNROLLED for (int pixel = 0; pixel < kPixels; ++pixel) {
        if (pixel >= left) break;
        store(y, sums[pixel]);
        y = opaque(y + plane.y_step);
      }
    }
  }
}

inline auto method_for(const Sweep& across) {
  if (across.dilation == 1 && across.stride <= 2 && std::max(across.before, across.after) < across.taps) {
    if (across.taps == 3) return across.stride == 1 ? convolve<3, 1> : convolve<3, 2>;
    if (across.taps == 5) return across.stride == 1 ? convolve<5, 1> : convolve<5, 2>;
    if (across.taps == 7 && across.stride == 1) return convolve<7, 1>;
  }
  return convolve<0, 0>;
}

inline void run(const Depthwise& op, CpuCall& call) {
  constexpr int64_t kFloatsInBand = 1 << 15, kPixelsToFinish = 128;
  const Sweep &down = op.window.down, &across = op.window.across;
  const int64_t channels = op.channels, height = down.outputs, width = across.outputs;
  const int64_t x_pixels = down.inputs * across.inputs, y_pixels = height * width;
  const Shape shape = op.y_channels_last ? Shape{op.images, height, width, channels}
                                         : Shape{op.images, channels, height, width};
  float* y = call.output<float>(0, "y", shape);
  const int64_t x_step = op.x_channels_last ? channels : kLanes;
  const int64_t y_step = op.y_channels_last ? channels : kLanes;
  const auto method = method_for(across);

  // A task is a band of one block. Where the blocks share cache lines, a band of all of them fits in the
  // cache.
  const int64_t floats_in_row = width * std::max<int64_t>({x_step, y_step, kLanes});
  const int64_t band_rows = Parts(height, std::max<int64_t>(kFloatsInBand / floats_in_row, 8)).largest();
  const int64_t bands = divide_up(height, band_rows), blocks = channels / kLanes;
  const int64_t rows_to_finish = divide_up(kPixelsToFinish, width), taps = down.taps * across.taps;
  Means means(op.ending, op.images, bands);
  call.parallel_for(op.images * bands * blocks, band_rows * width * taps, [&](int64_t task) {
    const int64_t image = task / blocks / bands, band = task / blocks % bands;
    const int64_t channel = task % blocks * kLanes, end = std::min(height, (band + 1) * band_rows);
    const Plane plane{op.x + image * channels * x_pixels + channel * (op.x_channels_last ? 1 : x_pixels),
                      op.filters + channel * taps,
                      op.ending.bias + channel,
                      y + image * channels * y_pixels + channel * (op.y_channels_last ? 1 : y_pixels),
                      x_step,
                      y_step};
    for (int64_t first = band * band_rows; first < end; first += rows_to_finish) {
      const int64_t rows = std::min(rows_to_finish, end - first);
      method(plane, op.window, first, first + rows);
      finish(op.ending, channel, plane.y + first * width * y_step, rows * width, y_step,
             means.sums(image, band, channel));
    }
  });
  means.write(call, y_pixels);
}

}  // namespace depthwise
