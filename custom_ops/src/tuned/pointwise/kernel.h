namespace pointwise {

// A tile of pixels stays in the second cache while panels of filters pass it, each of which stays in the
// first.
constexpr int64_t kFloatsInTile = 40 << 10, kMostPixelsInTile = 1024;
constexpr int kMostBlocks = 3;                     // of results in a panel
constexpr int kSums = kRegisters == 32 ? 24 : 12;  // the registers that hold sums
constexpr int kFloatsInLine = 16;

// A panel of filters on a tile. The pointers are at the tile's first pixel, in the panel's first block.
struct Product {
  const float *x, *filters, *bias, *addend;
  float* y;
  int64_t depth, plane;                     // `plane` is the floats from one block of x or y to the next
  const float *next_filters, *end_of_next;  // which are fetched meanwhile
};

template <int kBlocks, int kPixels>
GF_INLINE void add_channel(Vector (&sums)[kBlocks][kPixels], const float* x, const float* filters,
                           int64_t step) {
  Vector weights[kBlocks];
  GF_UNROLLED for (int b = 0; b < kBlocks; ++b) weights[b] = load(filters + b * step);
  GF_UNROLLED for (int pixel = 0; pixel < kPixels; ++pixel) {
    const Vector input = splat(x[pixel * kLanes]);
    GF_UNROLLED for (int b = 0; b < kBlocks; ++b) sums[b][pixel] =
        add_product(sums[b][pixel], input, weights[b]);
  }
  asm volatile("" ::: "memory");  // No register is free for loads that are moved ahead.
}

// Computes `strips` times kPixels results, and moves the product past them.
template <int kBlocks, int kPixels>
__attribute__((noinline)) void multiply_strips(Product& product, int64_t strips) {
  constexpr int kFloats = kPixels * kLanes;
  const int64_t depth = product.depth, plane = product.plane, filter_step = depth * kLanes;
  const float *ahead = product.next_filters, *end_of_next = product.end_of_next;
  for (; strips > 0; --strips) {
    Vector sums[kBlocks][kPixels];
    GF_UNROLLED for (int b = 0; b < kBlocks; ++b) {
      GF_UNROLLED for (Vector& sum : sums[b]) sum = load(product.bias + b * kLanes);
      GF_UNROLLED for (int i = 0; i < kFloats; i += kFloatsInLine) {
        __builtin_prefetch(product.y + b * plane + 2 * kFloats + i);
        if (product.addend) __builtin_prefetch(product.addend + b * plane + 2 * kFloats + i);
      }
    }
    const float *x = product.x, *filters = product.filters;
    for (int64_t left = depth / kLanes; left > 0; --left, x += plane) {
      GF_UNROLLED for (int i = 0; i < kFloats; i += kFloatsInLine) __builtin_prefetch(x + 2 * kFloats + i);
      __builtin_prefetch(ahead, 0, 2);
      ahead += ahead < end_of_next ? kFloatsInLine : 0;
      GF_UNROLLED for (int lane = 0; lane < kLanes; ++lane, filters += kLanes) {
        add_channel(sums, x + lane, filters, filter_step);
      }
    }
    GF_UNROLL(1) for (int64_t lane = 0; lane < depth % kLanes; ++lane, filters += kLanes) {
      add_channel(sums, x + lane, filters, filter_step);
    }
    if (const float* addend = product.addend) {
      GF_UNROLLED for (int b = 0; b < kBlocks; ++b) {
        GF_UNROLLED for (int i = 0; i < kPixels; ++i) sums[b][i] += load(addend + b * plane + i * kLanes);
      }
      product.addend += kFloats;
    }
    GF_UNROLLED for (int b = 0; b < kBlocks; ++b) {
      GF_UNROLLED for (int i = 0; i < kPixels; ++i) store(product.y + b * plane + i * kLanes, sums[b][i]);
    }
    product.x += kFloats;
    product.y += kFloats;
  }
  product.next_filters = ahead;
}

// A short strip has too few sums to hide the latency of their additions, so the last strips share the
// shortfall.
template <int kBlocks, int kPixels>
void multiply_pixels(Product& product, int64_t pixels) {
  const int64_t strips = divide_up(pixels, kPixels);
  const int64_t full = std::max<int64_t>(pixels - strips * (kPixels - 1), 0);
  if (full > 0) multiply_strips<kBlocks, kPixels>(product, full);
  if constexpr (kPixels > 1) {
    if (pixels > full * kPixels) multiply_pixels<kBlocks, kPixels - 1>(product, pixels - full * kPixels);
  }
}

template <int kBlocks = kMostBlocks>
void multiply(Product& product, int64_t blocks, int64_t pixels) {
  if constexpr (kBlocks > 1) {
    if (blocks < kBlocks) return multiply<kBlocks - 1>(product, blocks, pixels);
  }
  multiply_pixels<kBlocks, std::min(kSums / kBlocks, 8)>(product, pixels);
}

// A gate scales a panel of filters, which is smaller than the tile of x that it stands for.
inline void scale_filters(const float* filters, int64_t blocks, int64_t depth, const float* gate,
                          float* scaled) {
  for (int64_t b = 0; b < blocks; ++b) {
    GF_UNROLL(4) for (int64_t i = 0; i < depth; ++i, filters += kLanes, scaled += kLanes) {
      store(scaled, load(filters) * gate[i]);
    }
  }
}

inline void run(const Pointwise& op, CpuCall& call) {
  constexpr int64_t kPixelsToFinish = 96;
  const int64_t pixels = op.x.pixels(), depth = op.depth, blocks = op.channels / kLanes;
  float* y = call.output<float>(0, "y", {op.images, op.channels, op.x.height, op.x.width});
  const int64_t most = std::clamp(kFloatsInTile / depth, int64_t{64}, kMostPixelsInTile);
  const int64_t tile_pixels = round_up(divide_up(pixels, divide_up(pixels + 1, most)), kSums) + (pixels == 0);
  const int64_t tiles = divide_up(pixels, tile_pixels), panels = divide_up(blocks, kMostBlocks);
  Means means(op.ending, op.images, tiles);

  auto run_task = [&](int64_t task, float* scaled) {
    const int64_t image = task / panels / tiles, tile = task / panels % tiles, panel = task % panels;
    const int64_t first_block = panel * blocks / panels, count = (panel + 1) * blocks / panels - first_block;
    const int64_t channel = first_block * kLanes, first = tile * tile_pixels;
    const int64_t next_channel = panel + 1 < panels ? channel + count * kLanes : 0;
    const int64_t at = (image * op.channels + channel) * pixels + first * kLanes;
    Product product{op.x.plane(image, 0) + first * kLanes,
                    op.filters + channel * depth,
                    op.ending.bias + channel,
                    op.addend.is_given ? op.addend.data + at : nullptr,
                    y + at,
                    depth,
                    pixels * kLanes,
                    op.filters + next_channel * depth,
                    op.filters + std::min(next_channel + kMostBlocks * kLanes, op.channels) * depth};
    if (scaled) {
      scale_filters(product.filters, count, depth, op.gate.plane(image, 0), scaled);
      product.filters = scaled;
    }
    for (int64_t left = std::min(tile_pixels, pixels - first); left > 0;) {
      const int64_t some = left < kPixelsToFinish * 3 / 2 ? left : kPixelsToFinish;
      float* results = product.y;
      multiply(product, count, some);
      for (int64_t c = channel; c < channel + count * kLanes; c += kLanes, results += product.plane) {
        finish(op.ending, c, results, some, kLanes, means.sums(image, tile, c));
      }
      left -= some;
    }
  };
  const int64_t tasks = op.images * tiles * panels,
                cost = std::min(tile_pixels, pixels) * depth * kMostBlocks;
  if (op.gate.is_given) {
    parallel_with_scratch(call, tasks, cost, kMostBlocks * depth * kLanes, run_task);
  } else {
    call.parallel_for(tasks, cost, [&](int64_t task) { run_task(task, nullptr); });
  }
  means.write(call, pixels);
}

}  // namespace pointwise
