// The convolution as it is defined, for pictures that are too small for tiles, or whose values would spoil
// them.
namespace winograd {

// The filters of some blocks of output channels, for some input channels.
struct Panel {
  int64_t first_block, width, first_channel, depth;
};

// Returns [depth][3][3][width].
inline const float* filters_of(const Winograd& op, const Panel& panel) {
  return op.filters + (panel.first_block * op.used_channels + panel.first_channel * panel.width) * 9 * kLanes;
}

// The blocks of a panel that are to be written, from `first` to before `end`, and a bit for each tap that
// they have.
struct Choice {
  int first, end;
  int64_t taps;
};

// Computes up to kPixels pixels from `first` on, counted through all images, in a panel of kWidth blocks.
template <int kPixels, int kWidth>
void convolve_pixels(const Winograd& op, int64_t first, int64_t count, int64_t first_block, Choice choice) {
  static constexpr float kPadding[kLanes] = {};
  const int64_t area = op.height * op.width, out_area = op.out_height * op.out_width;
  const int64_t blocks = op.channels / kLanes;
  // The last pixel fills the group.
  int64_t images[kPixels], rows[kPixels], columns[kPixels];
  for (int i = 0; i < kPixels; ++i) {
    const int32_t pixel = first + std::min<int64_t>(i, count - 1), within = pixel % int32_t(out_area);
    images[i] = pixel / int32_t(out_area);
    rows[i] = within / int32_t(op.out_width);
    columns[i] = within % int32_t(op.out_width);
  }

  // Each tap that some pixel has inside the picture.
  struct Tap {
    const float *weights, *inputs[kPixels];
    int64_t steps[kPixels];  // to the next block of channels
  } taps[9], *end = taps;
  for (int number = 0; number < 9; ++number) {
    bool is_used = false;
    end->weights = filters_of(op, {first_block, kWidth, 0, 0}) + number * kWidth * kLanes;
    GF_UNROLLED for (int i = 0; i < kPixels; ++i) {
      const int64_t row = rows[i] + number / 3 - op.top, column = columns[i] + number % 3 - op.left;
      const bool inside = uint64_t(row) < uint64_t(op.height) && uint64_t(column) < uint64_t(op.width);
      end->inputs[i] =
          inside ? op.x + (images[i] * blocks * area + row * op.width + column) * kLanes : kPadding;
      end->steps[i] = inside ? area * kLanes : 0;
      is_used |= inside;
    }
    end += is_used && (choice.taps >> number & 1);
  }

  Vector sums[kPixels][kWidth];
  GF_UNROLLED for (int i = 0; i < kPixels; ++i) {
    GF_UNROLLED for (int j = 0; j < kWidth; ++j) sums[i][j] = Vector{};
  }
  constexpr int kChannel = 9 * kWidth * kLanes;
  for (int64_t block = 0; block < blocks; ++block) {
    const int64_t lanes = std::min<int64_t>(op.used_channels - block * kLanes, kLanes);
    for (const Tap* tap = taps; tap != end; ++tap) {
      const float *weights = tap->weights + block * kLanes * kChannel, *inputs[kPixels];
      GF_UNROLLED for (int i = 0; i < kPixels; ++i) inputs[i] = tap->inputs[i] + block * tap->steps[i];
      const auto add_lane = [&](int64_t lane) __attribute__((always_inline)) {
        prefetch_vectors<kWidth>(weights + lane * kChannel, 9 * kWidth * kLanes);  // the next block's
        add_products(sums, inputs, lane, weights + lane * kChannel);
      };
      if (lanes == kLanes) {
        GF_UNROLL(8) for (int lane = 0; lane < kLanes; ++lane) add_lane(lane);
      } else {
        GF_UNROLL(1) for (int64_t lane = 0; lane < lanes; ++lane) add_lane(lane);
      }
    }
  }

  float results[kPixels * kWidth * kLanes];
  GF_UNROLLED for (int i = 0; i < kPixels; ++i) {
    GF_UNROLLED for (int j = 0; j < kWidth; ++j) store(results + (j * kPixels + i) * kLanes, sums[i][j]);
  }
  int64_t places[kPixels];
  for (int i = 0; i < kPixels; ++i) places[i] = op.offset_of_pixel(images[i], rows[i], columns[i]);
  GF_UNROLL(1) for (int j = choice.first; j < choice.end; ++j) {
    const int64_t offset = op.offset_of_block(first_block + j);
    const Vector bias = load(op.bias + (first_block + j) * kLanes);
    float* pixels = results + j * kPixels * kLanes;
    GF_UNROLLED for (int i = 0; i < kPixels; ++i) {
      const Vector result = load(pixels + i * kLanes) + bias;
      store(pixels + i * kLanes, op.sum ? result + load(op.sum + offset + places[i]) : result);
    }
    activate_vectors(op.activation, pixels, pixels, kPixels);
    GF_UNROLLED for (int i = 0; i < kPixels; ++i) store(op.y + offset + places[i], load(pixels + i * kLanes));
  }
}

inline void convolve_directly(const Winograd& op, CpuCall& call) {
  constexpr int64_t kPixelsOfATask = 64;
  const int64_t pixels = op.images * op.out_height * op.out_width, runs = divide_up(pixels, kPixelsOfATask);
  const Parts panels(op.out_channels / kLanes, kWidestPanel);
  const int64_t cost = std::min(pixels, kPixelsOfATask) * 9 * op.channels;
  call.parallel_for(panels.count * runs, cost, [&](int64_t task) {
    const int64_t panel = task / runs, begin = task % runs * kPixelsOfATask;
    const int64_t end = std::min(pixels, begin + kPixelsOfATask);
    const int64_t first_block = panels.first(panel);
    with_width(panels.size(panel), [&](auto width) {
      for (int64_t first = begin; first < end; first += 4) {
        const int64_t count = std::min<int64_t>(4, end - first);
        const auto convolve = count > 1 ? convolve_pixels<4, width> : convolve_pixels<1, width>;
        if (!op.doubles) convolve(op, first, count, first_block, {0, width, 0777});
        // A tap that is missing is not one of 0, which would make NaN of an infinity.
        for (int j = 0; op.doubles && j < width; ++j) {
          convolve(op, first, count, first_block, {j, j + 1, op.square_taps[(first_block + j) % 4]});
        }
      }
    });
  });
}

}  // namespace winograd
