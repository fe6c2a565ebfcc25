// Winograd's F(4x4, 3x3). A patch of 6x6 inputs and a filter are each transformed into 36 points. Their
// products, summed over the channels, transform back into a tile of 4x4 outputs: 36 products in place of 144.
//
// Filters are transformed anew in each run. Stored so, they would take four times the memory, and those of a
// deep layer would take longer to fetch than they take to compute.
namespace winograd {

constexpr int kPoints = 36;

// These keep a task's points within a second-level cache.
constexpr int64_t kTilesOfATask = 16, kTilesOfAPanel = 64, kDepthOfAPanel = 64;

// The polynomials are evaluated at 0, ±kA, ±kB and infinity. These round less than the usual 1 and 2.
constexpr float kA = 0.625f, kB = 1.5f, kAA = kA * kA, kBB = kB * kB;

GF_INLINE void transform_inputs(const Vector (&x)[6], Vector (&points)[6]) {
  const Vector even_a = multiply_add(x[2], -kBB, x[4]), odd_a = multiply_add(x[1], -kBB, x[3]);
  const Vector even_b = multiply_add(x[2], -kAA, x[4]), odd_b = multiply_add(x[1], -kAA, x[3]);
  points[0] = multiply_add(x[0], kAA * kBB, multiply_add(x[2], -(kAA + kBB), x[4]));
  points[1] = multiply_add(odd_a, kA, even_a);
  points[2] = multiply_add(odd_a, -kA, even_a);
  points[3] = multiply_add(odd_b, kB, even_b);
  points[4] = multiply_add(odd_b, -kB, even_b);
  points[5] = multiply_add(x[1], kAA * kBB, multiply_add(x[3], -(kAA + kBB), x[5]));
}

GF_INLINE void transform_taps(Vector first, Vector middle, Vector last, Vector (&points)[6]) {
  constexpr float kScaleA = 1 / (2 * kAA * (kAA - kBB)), kScaleB = 1 / (2 * kBB * (kBB - kAA));
  const Vector even_a = multiply_add(last, kScaleA * kAA, first * kScaleA), odd_a = middle * (kScaleA * kA);
  const Vector even_b = multiply_add(last, kScaleB * kBB, first * kScaleB), odd_b = middle * (kScaleB * kB);
  points[0] = first * (1 / (kAA * kBB));
  points[1] = even_a + odd_a;
  points[2] = even_a - odd_a;
  points[3] = even_b + odd_b;
  points[4] = even_b - odd_b;
  points[5] = last;
}

GF_INLINE void transform_back(const Vector (&points)[6], Vector (&y)[4]) {
  const Vector even_a = points[1] + points[2], odd_a = points[1] - points[2];
  const Vector even_b = points[3] + points[4], odd_b = points[3] - points[4];
  y[0] = points[0] + even_a + even_b;
  y[1] = multiply_add(odd_a, kA, odd_b * kB);
  y[2] = multiply_add(even_a, kAA, even_b * kBB);
  y[3] = multiply_add(odd_a, kAA * kA, multiply_add(odd_b, kBB * kB, points[5]));
}

// A matrix for each point. An odd number of cache lines apart, they do not compete for the same sets of a
// cache.
inline int64_t point_stride(int64_t floats) { return (divide_up(floats, 16) | 1) * 16; }

// A run of tiles, counted along the rows and through all images.
struct Tiles {
  int64_t first, count;
};

// Where a tile's first output is.
struct Place {
  int64_t image, row, column;

  Place(const Winograd& op, int64_t tile) {
    const int64_t across = divide_up(op.out_width, 4), down = divide_up(op.out_height, 4);
    image = tile / (across * down), row = tile / across % down * 4, column = tile % across * 4;
  }

  void advance(const Winograd& op) {
    if ((column += 4) < op.out_width) return;
    column = 0;
    if ((row += 4) < op.out_height) return;
    row = 0, ++image;
  }
};

// Where the 6x6 inputs of a tile are, in the first block of channels.
struct Patch {
  int64_t rows[6], columns[6];  // in floats. Those in the padding point to any input.
  uint32_t row_masks[6], column_masks[6];
  bool has_padding = false;

  Patch(const Winograd& op, const Place& place) {
    const int64_t image = place.image * op.channels * op.height * op.width;
    GF_UNROLLED for (int i = 0; i < 6; ++i) {
      const int64_t row = place.row - op.top + i, column = place.column - op.left + i;
      const bool has_row = uint64_t(row) < uint64_t(op.height),
                 has_column = uint64_t(column) < uint64_t(op.width);
      rows[i] = image + (has_row ? row * op.width * kLanes : 0);
      columns[i] = has_column ? column * kLanes : 0;
      row_masks[i] = -uint32_t(has_row), column_masks[i] = -uint32_t(has_column);
      has_padding |= !has_row || !has_column;
    }
  }
};

template <bool kHasPadding>
GF_INLINE void transform_patch(const Patch& patch, const float* plane, float* points, int64_t stride) {
  Vector halfway[6][6], given[6], made[6];
  GF_UNROLL(1) for (int i = 0; i < 6; ++i) {
    const float* row = plane + patch.rows[i];
    GF_UNROLLED for (int j = 0; j < 6; ++j) {
      given[j] = kHasPadding ? Vector(Bits(load(row + patch.columns[j])) & patch.column_masks[j])
                             : load(row + patch.columns[0] + j * kLanes);
    }
    prefetch_vectors<4>(row + patch.columns[1], 9);  // what the tile after the next one adds
    transform_inputs(given, made);
    GF_UNROLLED for (int j = 0; j < 6; ++j) {
      halfway[j][i] = kHasPadding ? Vector(Bits(made[j]) & patch.row_masks[i]) : made[j];
    }
  }
  GF_UNROLL(1) for (int j = 0; j < 6; ++j) {
    transform_inputs(halfway[j], made);
    GF_UNROLLED for (int i = 0; i < 6; ++i, points += stride) {
      store(points, made[i]);
      prefetch_vectors<1>(points, 2);
    }
  }
}

// Writes `block_count` blocks of channels of points [kPoints][tiles][channels].
inline void transform_patches(const Winograd& op, Tiles tiles, int64_t first_block, int64_t block_count,
                              float* points) {
  const int64_t stride = point_stride(tiles.count * op.channels), plane = op.height * op.width * kLanes;
  Place place(op, tiles.first);
  for (int64_t tile = 0; tile < tiles.count; ++tile, place.advance(op), points += op.channels) {
    const Patch patch(op, place);
    for (int64_t block = first_block; block < first_block + block_count; ++block) {
      if (patch.has_padding) {
        transform_patch<true>(patch, op.x + block * plane, points + block * kLanes, stride);
      } else {
        transform_patch<false>(patch, op.x + block * plane, points + block * kLanes, stride);
      }
    }
  }
}

inline int64_t filters_stride(const Panel& panel) { return point_stride(panel.depth * panel.width * kLanes); }

// Writes points [kPoints][depth][width].
inline void transform_filters(const Winograd& op, const Panel& panel, float* points) {
  const int64_t stride = filters_stride(panel), tap = panel.width * kLanes;
  const float* filters = filters_of(op, panel);
  for (int64_t channel = 0; channel < panel.depth; ++channel, filters += 9 * tap) {
    for (int64_t block = 0; block < panel.width; ++block, points += kLanes) {
      const float* taps = filters + block * kLanes;
      Vector halfway[3][6], made[6];
      GF_UNROLLED for (int i = 0; i < 3; ++i, taps += 3 * tap) {
        transform_taps(load(taps), load(taps + tap), load(taps + 2 * tap), halfway[i]);
      }
      float* to = points;
      GF_UNROLLED for (int j = 0; j < 6; ++j) {
        transform_taps(halfway[0][j], halfway[1][j], halfway[2][j], made);
        GF_UNROLLED for (int i = 0; i < 6; ++i, to += stride) store(to, made[i]);
      }
    }
  }
}

inline int64_t sums_stride(int64_t tile_count) {
  return point_stride(round_up(tile_count, kRowsAtOnce) * kWidestPanel * kLanes);
}

// Adds a panel's share to sums [kPoints][tiles][width].
template <int kWidth>
__attribute__((noinline)) void multiply_points(const Winograd& op, Tiles tiles, const float* inputs,
                                               const Panel& panel, const float* filters, float* sums,
                                               Upcoming upcoming) {
  const int64_t count = tiles.count, channels = op.channels, depth = panel.depth;
  const int64_t input_step = point_stride(count * channels), filter_step = filters_stride(panel),
                sum_step = sums_stride(count);
  const bool adds = panel.first_channel > 0;
  inputs += panel.first_channel;
  for (int point = 0; point < kPoints;
       ++point, inputs += input_step, filters += filter_step, sums += sum_step) {
    multiply_panel<kWidth>({inputs, count, channels, filters, depth, sums, adds}, upcoming);
  }
}

// Meanwhile, it fetches the `next_floats` from `next` on.
inline void multiply_points(const Winograd& op, Tiles tiles, const float* inputs, const Panel& panel,
                            const float* filters, float* sums, const float* next, int64_t next_floats) {
  const Upcoming upcoming(next, next_floats, kPoints * Upcoming::steps(tiles.count, panel.depth));
  with_width(panel.width,
             [&](auto width) { multiply_points<width>(op, tiles, inputs, panel, filters, sums, upcoming); });
}

__attribute__((noinline)) inline void activate_tile(const Winograd& op, const Panel& panel, int64_t corner,
                                                    int64_t rows, int64_t columns) {
  const int64_t row_step = op.row_step(), column_step = op.column_step();
  for (int64_t block = panel.first_block; block < panel.first_block + panel.width; ++block) {
    float* const y = op.y + corner + op.offset_of_block(block);
    with_activation(op.activation, [=](auto activate) {
      for (int64_t i = 0; i < rows; ++i) {
        for (int64_t j = 0; j < columns; ++j) {
          float* pixel = y + i * row_step + j * column_step;
          store(pixel, activate(load(pixel)));
        }
      }
    });
  }
}

// Transforms one tile's sums along one axis. transform_back makes a row of the tile from each row of
// `halfway`.
GF_INLINE void transform_halfway(const float* sums, int64_t stride, Vector (&halfway)[4][6]) {
  Vector given[6], made[4];
  GF_UNROLLED for (int j = 0; j < 6; ++j) {
    GF_UNROLLED for (int i = 0; i < 6; ++i) given[i] = load(sums + (6 * j + i) * stride);
    transform_back(given, made);
    GF_UNROLLED for (int i = 0; i < 4; ++i) halfway[i][j] = made[i];
  }
}

// All outputs of a tile share the rounding errors of its largest. So a huge input, such as a mark for missing
// data, would spoil outputs that do not read it. Sizes under 1 count as 1.
constexpr float kWidestRange = 1 << 14;

// For each image, whether such an input, an infinity or a NaN has spoiled one of its tiles.
using Spoiled = std::vector<std::atomic<bool>>;

__attribute__((noinline)) inline void find_spoiled(const Winograd& op, Tiles tiles, const Panel& panel,
                                                   const float* sums, Spoiled& spoiled) {
  Place place(op, tiles.first);
  for (int64_t tile = 0; tile < tiles.count; ++tile, place.advance(op)) {
    Vector sizes[4][4] = {}, halfway[4][6], made[4];
    for (int64_t block = 0; block < panel.width; ++block, sums += kLanes) {
      transform_halfway(sums, sums_stride(tiles.count), halfway);
      GF_UNROLL(1) for (int i = 0; i < 4; ++i) {
        transform_back(halfway[i], made);
        for (int j = 0; j < 4; ++j) sizes[i][j] += magnitude(made[j]);
      }
    }
    const int pixels = 4 * std::min<int64_t>(4, op.out_height - place.row);
    float least = INFINITY, most = 0;
    GF_UNROLL(1) for (int pixel = 0; pixel < pixels; ++pixel) {
      const float size = sum_of_lanes(sizes[pixel / 4][pixel % 4]) / (panel.width * kLanes);
      most = std::isnan(size) ? INFINITY : std::max(most, size);
      if (place.column + pixel % 4 < op.out_width) least = std::min(least, size);
    }
    if (std::isinf(most) || most > kWidestRange * std::max(least, 1.f)) spoiled[place.image] = true;
  }
}

inline void write_tiles(const Winograd& op, Tiles tiles, const Panel& panel, const float* const all_sums,
                        Spoiled& spoiled) {
  const int64_t stride = sums_stride(tiles.count), row_step = op.row_step(), column_step = op.column_step();
  float* const y = op.y;
  const float *const sum = op.sum, *sums = all_sums;
  // ReLU, the usual activation, is done on the way.
  const bool clips = op.activation.kind == Activation::kClip;
  const bool activates_later = !clips && op.activation.kind != Activation::kNone;
  const float low = clips ? op.activation.alpha : -INFINITY, high = clips ? op.activation.beta : INFINITY;
  Vector excess{};  // of the rows' sizes over kWidestRange. It is not finite if an output is not.
  Place place(op, tiles.first);
  for (int64_t tile = 0; tile < tiles.count; ++tile, place.advance(op)) {
    const int64_t rows = std::min<int64_t>(4, op.out_height - place.row);
    const int64_t columns = std::min<int64_t>(4, op.out_width - place.column);
    const int64_t corner = op.offset_of_pixel(place.image, place.row, place.column);
    for (int64_t block = panel.first_block; block < panel.first_block + panel.width;
         ++block, sums += kLanes) {
      Vector halfway[4][6], made[4];
      transform_halfway(sums, stride, halfway);
      const Vector bias = load(op.bias + block * kLanes);
      int64_t at = corner + op.offset_of_block(block);
      GF_UNROLL(1) for (int i = 0; i < rows; ++i, at += row_step) {
        prefetch_vectors<4>(y + at, 8);
        if (sum) prefetch_vectors<4>(sum + at, 8);
        transform_back(halfway[i], made);
        const Vector size =
            (magnitude(made[0]) + magnitude(made[1])) + (magnitude(made[2]) + magnitude(made[3]));
        excess += larger(Vector{}, size - kWidestRange);
        GF_UNROLLED for (int j = 0; j < 4; ++j) {
          if (j >= columns) break;
          const Vector result = sum ? made[j] + bias + load(sum + at + j * column_step) : made[j] + bias;
          store(y + at + j * column_step, clamp(result, low, high));
        }
      }
    }
    if (activates_later) activate_tile(op, panel, corner, rows, columns);
  }
  if (sum_of_lanes(excess) != 0) find_spoiled(op, tiles, panel, all_sums, spoiled);
}

// For many tiles and few channels. All filters are transformed first, and a task finishes some tiles.
inline void run_by_tiles(const Winograd& op, CpuCall& call, int64_t tile_count, Spoiled& spoiled) {
  const Parts panels(op.out_channels / kLanes, kWidestPanel);
  const auto panel_at = [&](int64_t index) {
    return Panel{panels.first(index), panels.size(index), 0, op.used_channels};
  };
  const Panel widest = panel_at(panels.count - 1);
  const int64_t panel_floats = kPoints * filters_stride(widest);
  float* filters = call.scratch<float>(panels.count * panel_floats);
  call.parallel_for(panels.count, panel_floats, [&](int64_t index) {
    transform_filters(op, panel_at(index), filters + index * panel_floats);
  });

  const int64_t run = kTilesOfATask, input_floats = kPoints * point_stride(run * op.channels);
  const auto task = [&](int64_t number, float* inputs) {
    const Tiles tiles{number * run, std::min(run, tile_count - number * run)};
    float* sums = inputs + input_floats;
    transform_patches(op, tiles, 0, op.channels / kLanes, inputs);
    for (int64_t index = 0; index < panels.count; ++index) {
      const float* points = filters + index * panel_floats;
      multiply_points(op, tiles, inputs, panel_at(index), points, sums, points, 0);
      write_tiles(op, tiles, panel_at(index), sums, spoiled);
    }
  };
  parallel_with_scratch(call, divide_up(tile_count, run), kPoints * run * op.channels * panels.total,
                        input_floats + kPoints * sums_stride(run), task);
}

// For few tiles or many channels. The inputs are transformed first, and a task takes one panel all the way,
// so its transformed filters never leave the cache.
inline void run_by_panels(const Winograd& op, CpuCall& call, int64_t tile_count, Spoiled& spoiled) {
  const int64_t blocks = op.channels / kLanes;
  const Parts panels(op.out_channels / kLanes, kWidestPanel), runs(tile_count, kTilesOfAPanel);
  const Parts depths(blocks, kDepthOfAPanel / kLanes);
  const int64_t filter_floats = kPoints * point_stride(depths.largest() * kLanes * kWidestPanel * kLanes);
  float* inputs = call.scratch<float>(kPoints * point_stride(runs.largest() * op.channels));
  Scratch scratch(call, filter_floats + kPoints * sums_stride(runs.largest()));
  for (int64_t run = 0; run < runs.count; ++run) {
    const Tiles tiles{runs.first(run), runs.size(run)};
    call.parallel_for(depths.count, kPoints * tiles.count * depths.largest() * kLanes, [&](int64_t part) {
      transform_patches(op, tiles, depths.first(part), depths.size(part), inputs);
    });
    const auto task = [&](int64_t index, float* filters) {
      float* sums = filters + filter_floats;
      Panel panel{panels.first(index), panels.size(index), 0, 0};
      for (int64_t part = 0; part < depths.count; ++part) {
        panel.first_channel = depths.first(part) * kLanes;
        panel.depth = std::min(depths.size(part) * kLanes, op.used_channels - panel.first_channel);
        transform_filters(op, panel, filters);
        const int64_t floats = panel.depth * 9 * panel.width * kLanes;
        multiply_points(op, tiles, inputs, panel, filters, sums, filters_of(op, panel) + floats, floats);
      }
      write_tiles(op, tiles, panel, sums, spoiled);
    };
    scratch.parallel_for(panels.count, kPoints * tiles.count * op.channels, task);
  }
}

// Compares the cycles that the two methods take for one input channel and one block of output channels.
inline bool tiles_pay(const Winograd& op, int64_t tile_count) {
  if (op.height == 0 || op.width == 0) return false;
  // The direct method skips padding that lies beside a whole group of pixels.
  const int64_t row_taps = std::min(3 * op.height, 3 * op.out_height - op.top - op.bottom);
  const int64_t column_taps = op.width == 1 ? 1 : 3 * op.out_width;
  const double direct = 0.6 * row_taps * column_taps;
  const double transforms = 150. / op.out_channels + 130. / op.used_channels;
  return 110 + 20 * round_up(tile_count, kRowsAtOnce / 2) + transforms * tile_count < direct;
}

// Each choice depends on one image alone, so an image has the same result in any batch.
inline void run(const Winograd& op, CpuCall& call) {
  constexpr int64_t kMostFilterPoints = 1 << 20;
  const int64_t tile_count = divide_up(op.out_height, 4) * divide_up(op.out_width, 4);
  if (!tiles_pay(op, tile_count)) return convolve_directly(op, call);

  const int64_t filter_points = kPoints * op.channels * op.out_channels;
  const bool by_tiles = tile_count >= 2 * kTilesOfATask && filter_points <= kMostFilterPoints;
  Spoiled spoiled(op.images);
  (by_tiles ? run_by_tiles : run_by_panels)(op, call, op.images * tile_count, spoiled);
  for (int64_t image = 0; image < op.images; ++image) {
    if (spoiled[image]) convolve_directly(op.only(image), call);
  }
}

}  // namespace winograd
