namespace stem {

constexpr int kPixels = 6;  // in a strip

// The rows of x under one row of results, copied with their padding. It has room for a whole last strip.
struct Patch {
  int64_t planes, pixel;              // how many planes x has, and the floats of a pixel in one
  int64_t row;                        // the floats of a copied row
  std::vector<int64_t> taps;          // where each weight of a filter meets the copy, for the first result
  std::vector<float> scales, shifts;  // for a row of each plane

  explicit Patch(const Stem& op) : planes(op.x_channels_last ? 1 : op.depth), pixel(op.depth / planes) {
    const Sweep &down = op.window.down, &across = op.window.across;
    const int64_t reach = (round_up(across.outputs, kPixels) - 1) * across.stride + across.span();
    const int64_t columns = std::max(reach, across.before + across.inputs);
    require_at_most(kMaxElements, "a padded row", {op.depth, down.taps, columns});
    row = columns * pixel;
    for (int64_t plane = 0; op.x_affine && plane < planes; ++plane) {
      for (int64_t column = 0; column < across.inputs; ++column) {
        for (int64_t channel = plane; channel < plane + pixel; ++channel) {
          scales.push_back(op.x_affine[channel]);
          shifts.push_back(op.x_affine[op.depth + channel]);
        }
      }
    }
    taps.reserve(op.depth * down.taps * across.taps);
    for (int64_t channel = 0; channel < op.depth; ++channel) {
      for (int64_t r = 0; r < down.taps; ++r) {
        const int64_t start = op.x_channels_last ? r * row + channel : (channel * down.taps + r) * row;
        for (int64_t tap = 0; tap < across.taps; ++tap) taps.push_back(start + tap * across.dilation * pixel);
      }
    }
  }

  // Leaves the padding at either side as it is.
  void copy(const Stem& op, int64_t image, int64_t result_row, float* to) const {
    const Sweep &down = op.window.down, &across = op.window.across;
    const int64_t floats = across.inputs * pixel;
    to += across.before * pixel;
    for (int64_t plane = 0; plane < planes; ++plane) {
      for (int64_t r = 0; r < down.taps; ++r, to += row) {
        const int64_t source = down.start(result_row) + r * down.dilation;
        if (source < 0 || source >= down.inputs) {
          std::fill_n(to, floats, 0.f);
          continue;
        }
        const float* from = op.x + ((image * planes + plane) * down.inputs + source) * floats;
        if (!op.x_affine) {
          std::copy_n(from, floats, to);
          continue;
        }
        const float *scale = scales.data() + plane * floats, *shift = shifts.data() + plane * floats;
        for (int64_t i = 0; i < floats; ++i) to[i] = from[i] * scale[i] + shift[i];
      }
    }
  }
};

// `step` is the floats in the patch from one result to the next, and `plane` those from one block of y to the
// next.
template <int kBlocks>
__attribute__((noinline)) void convolve_row(const std::vector<int64_t>& taps, const float* patch,
                                            int64_t step, const float* filters, const float* bias, float* y,
                                            int64_t width, int64_t plane) {
  const int64_t filter_step = taps.size() * kLanes;
  for (; width > 0; width -= kPixels, patch += kPixels * step, y += kPixels * kLanes) {
    Vector sums[kBlocks][kPixels];
    GF_UNROLLED for (int b = 0; b < kBlocks; ++b) {
      GF_UNROLLED for (Vector& sum : sums[b]) sum = load(bias + b * kLanes);
      GF_UNROLLED for (int i = 0; i < kPixels * kLanes; i += 16) __builtin_prefetch(y + b * plane + 256 + i);
    }
    const float* filter = filters;
    for (const int64_t tap : taps) {
      const float* x = patch + tap;
      Vector weights[kBlocks];
      GF_UNROLLED for (int b = 0; b < kBlocks; ++b) weights[b] = load(filter + b * filter_step);
      GF_UNROLLED for (int i = 0; i < kPixels; ++i) {
        const Vector input = splat(x[i * step]);
        GF_UNROLLED for (int b = 0; b < kBlocks; ++b) sums[b][i] = add_product(sums[b][i], input, weights[b]);
      }
      filter += kLanes;
    }
    GF_UNROLLED for (int i = 0; i < kPixels; ++i) {
      if (i >= width) break;
      GF_UNROLLED for (int b = 0; b < kBlocks; ++b) store(y + b * plane + i * kLanes, sums[b][i]);
    }
  }
}

inline void run(const Stem& op, CpuCall& call) {
  constexpr int64_t kPixelsInBand = 1024;
  const int64_t height = op.window.down.outputs, width = op.window.across.outputs, pixels = height * width;
  float* y = call.output<float>(0, "y", {op.images, op.channels, height, width});
  const Patch patch(op);
  const int64_t floats = patch.planes * op.window.down.taps * patch.row, taps = patch.taps.size();
  const int64_t band_rows = divide_up(kPixelsInBand, width), bands = divide_up(height, band_rows);
  const int64_t cost = band_rows * width * taps * (op.channels / kLanes);
  Means means(op.ending, op.images, bands);
  parallel_with_scratch(call, op.images * bands, cost, floats, [&](int64_t task, float* copy) {
    const int64_t image = task / bands, band = task % bands;
    std::fill_n(copy, floats, 0.f);
    for (int64_t r = band * band_rows; r < std::min(height, (band + 1) * band_rows); ++r) {
      patch.copy(op, image, r, copy);
      for (int64_t channel = 0; channel < op.channels;) {
        const bool is_pair = channel + kLanes < op.channels;
        float* results = y + (image * op.channels + channel) * pixels + r * width * kLanes;
        (is_pair ? convolve_row<2> : convolve_row<1>)(patch.taps, copy, op.window.across.stride * patch.pixel,
                                                      op.filters + channel * taps, op.ending.bias + channel,
                                                      results, width, pixels * kLanes);
        for (int b = 0; b <= is_pair; ++b, channel += kLanes, results += pixels * kLanes) {
          finish(op.ending, channel, results, width, kLanes, means.sums(image, band, channel));
        }
      }
    }
  });
  means.write(call, pixels);
}

}  // namespace stem
