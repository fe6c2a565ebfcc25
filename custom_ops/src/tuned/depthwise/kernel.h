namespace depthwise {

// One row of one block of the result, and what it is made of. The steps are in floats.
struct Row {
  const float *x, *filter;  // at the first row of the filter that is not on padding
  int64_t filter_rows;      // how many are not
  int64_t x_row_step;       // from one of those to the next
  int64_t x_step, y_step;   // from pixel to pixel
  const float* bias;
  float* y;
};

// Sums kPixels results from `first` on. Each input is loaded once, and goes to all the results that need it.
// Only a strip at an edge looks for padding.
template <int kTaps, int kStride, int kPixels, bool kAtEdge>
GF_INLINE void convolve_strip(const Row& row, const Sweep& across, int64_t first) {
  constexpr int kInputs = (kPixels - 1) * kStride + kTaps;
  const int64_t start = first * kStride - across.before, step = row.x_step;
  const int64_t begin = kAtEdge ? std::max<int64_t>(-start, 0) : 0, end = across.inputs - start;
  Vector sums[kPixels];
  GF_UNROLLED for (Vector& sum : sums) sum = load(row.bias);
  GF_UNROLL(1) for (int64_t r = 0; r < row.filter_rows; ++r) {
    Vector weights[kTaps];
    GF_UNROLLED for (int tap = 0; tap < kTaps; ++tap) weights[tap] =
        load(row.filter + (r * kTaps + tap) * kLanes);
    const float* x = row.x + r * row.x_row_step + (start + begin) * step;
    GF_UNROLLED for (int i = 0; i < kInputs; ++i) {
      if (kAtEdge && i < kTaps - 1 && i < begin) continue;
      if (kAtEdge && i >= end) break;
      const Vector input = load(x);
      x += step;
      GF_UNROLLED for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int tap = i - pixel * kStride;
        if (0 <= tap && tap < kTaps) sums[pixel] = add_product(sums[pixel], input, weights[tap]);
      }
    }
  }
  float* y = row.y + first * row.y_step;
  GF_UNROLLED for (int pixel = 0; pixel < kPixels; ++pixel, y += row.y_step) {
    if (kAtEdge && first + pixel >= across.outputs) break;
    store(y, sums[pixel]);
  }
}

// Needs less padding than kTaps on either side.
template <int kTaps, int kStride, int kPixels>
void convolve_row(const Row& given, const Sweep& sweep) {
  const Row row = given;  // copies, which no store can change
  const Sweep across = sweep;
  for (int64_t first = 0; first < across.outputs; first += kPixels) {
    const int64_t start = first * kStride - across.before;
    if (start >= 0 && start + (kPixels - 1) * kStride + kTaps <= across.inputs) {
      convolve_strip<kTaps, kStride, kPixels, false>(row, across, first);
    } else {
      convolve_strip<kTaps, kStride, kPixels, true>(row, across, first);
    }
  }
}

// For any width, stride, dilation and padding.
inline void convolve_any_row(const Row& given, const Sweep& sweep) {
  constexpr int kPixels = 8;
  const Row row = given;
  const Sweep across = sweep;
  for (int64_t first = 0; first < across.outputs; first += kPixels) {
    Vector sums[kPixels];
    GF_UNROLLED for (Vector& sum : sums) sum = load(row.bias);
    for (int64_t r = 0; r < row.filter_rows; ++r) {
      const float* x = row.x + r * row.x_row_step;
      for (int64_t tap = 0; tap < across.taps; ++tap) {
        const Vector weight = load(row.filter + (r * across.taps + tap) * kLanes);
        int64_t column = across.start(first) + tap * across.dilation;
        GF_UNROLLED for (Vector& sum : sums) {
          if (uint64_t(column) < uint64_t(across.inputs))
            sum = multiply_add(load(x + column * row.x_step), weight, sum);
          column += across.stride;
        }
      }
    }
    GF_UNROLLED for (int pixel = 0; pixel < kPixels; ++pixel) {
      if (first + pixel < across.outputs) store(row.y + (first + pixel) * row.y_step, sums[pixel]);
    }
  }
}

using ConvolveRow = void (*)(const Row&, const Sweep&);

inline ConvolveRow method_for(const Sweep& across) {
  if (across.dilation > 1 || across.stride > 2 || std::max(across.before, across.after) >= across.taps) {
    return convolve_any_row;
  }
  const bool is_dense = across.stride == 1;
  if (across.taps == 3) return is_dense ? convolve_row<3, 1, 8> : convolve_row<3, 2, 8>;
  if (across.taps == 5) return is_dense ? convolve_row<5, 1, 8> : convolve_row<5, 2, 8>;
  if (across.taps == 7) return is_dense ? convolve_row<7, 1, 8> : convolve_row<7, 2, 8>;
  return convolve_any_row;
}

inline void run(const Depthwise& op, CpuCall& call) {
  constexpr int64_t kFloatsInBand = 1 << 15, kPixelsToFinish = 64;
  const Sweep &down = op.window.down, &across = op.window.across;
  const int64_t channels = op.channels, height = down.outputs, width = across.outputs;
  const int64_t x_pixels = down.inputs * across.inputs, y_pixels = height * width;
  float* y = call.output<float>(0, "y",
                                op.y_channels_last ? Shape{op.images, height, width, channels}
                                                   : Shape{op.images, channels, height, width});
  const int64_t x_step = op.x_channels_last ? channels : kLanes,
                y_step = op.y_channels_last ? channels : kLanes;
  const ConvolveRow convolve = method_for(across);

  // A task is a band of one block. Where the blocks share cache lines, a band of all of them fits in the
  // cache.
  const int64_t floats_in_row = width * std::max<int64_t>({x_step, y_step, kLanes});
  const int64_t band_rows =
      divide_up(height, divide_up(height, std::max<int64_t>(kFloatsInBand / floats_in_row, 8)));
  const int64_t bands = divide_up(height, band_rows), blocks = channels / kLanes;
  Means means(op.ending, op.images, bands);
  call.parallel_for(
      op.images * bands * blocks, band_rows * width * down.taps * across.taps, [&](int64_t task) {
        const int64_t image = task / blocks / bands, band = task / blocks % bands,
                      channel = task % blocks * kLanes;
        const float* x = op.x + image * channels * x_pixels + channel * (op.x_channels_last ? 1 : x_pixels);
        const float* filter = op.filters + channel * down.taps * across.taps;
        float* plane = y + image * channels * y_pixels + channel * (op.y_channels_last ? 1 : y_pixels);
        const int64_t x_row = across.inputs * x_step, y_row = width * y_step;
        const int64_t end = std::min(height, (band + 1) * band_rows);
        Row row{x, filter, 0, down.dilation * x_row, x_step, y_step, op.ending.bias + channel, nullptr};
        for (int64_t r = band * band_rows, finished = r; r < end; ++r) {
          int64_t first_tap = 0, end_tap = down.taps;
          const int64_t top = down.start(r);
          while (first_tap < end_tap && top + first_tap * down.dilation < 0) ++first_tap;
          while (first_tap < end_tap && top + (end_tap - 1) * down.dilation >= down.inputs) --end_tap;
          row.filter_rows = end_tap - first_tap;
          if (row.filter_rows > 0) row.x = x + (top + first_tap * down.dilation) * x_row;
          row.filter = filter + first_tap * across.taps * kLanes;
          row.y = plane + r * y_row;
          convolve(row, across);
          const int64_t waiting = (r + 1 - finished) * width;
          if (waiting < kPixelsToFinish && r + 1 < end) continue;
          finish(op.ending, channel, plane + finished * y_row, waiting, y_step,
                 means.sums(image, band, channel));
          finished = r + 1;
        }
      });
  means.write(call, y_pixels);
}

}  // namespace depthwise
