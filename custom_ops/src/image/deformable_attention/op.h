// Multi-scale deformable attention: a weighted sum of bilinear samples from several feature maps.
#pragma once

#include "declarations.h"

namespace gf::deformable_attention {

constexpr int32_t kMaxLevels = 32;

struct Level {
  int32_t height, width, first_pixel;
};

// Where a location falls along one axis of a level: between the pixels `low` and `low + 1`.
struct Between {
  int32_t low;
  float fraction;  // NaN for a location that is not finite

  GF_HOST_DEVICE Between(float location, int32_t size) {
    // The detour through -1..1 rounds as grid_sample does.
    const float position = ((2 * location - 1 + 1) * size - 1) / 2, floored = floorf(position);
    const float above_start = floored > -2 ? floored : -2;  // further out, the cast could overflow
    low = static_cast<int32_t>(above_start < size ? above_start : size);
    fraction = position - floored;
  }
};

// Corners 0 to 3 are the four pixels around a location, row by row.
struct Corner {
  int32_t pixel;  // -1 outside the level, where the value is 0
  float weight;

  GF_HOST_DEVICE Corner(int corner, const Level& level, const Between& x, const Between& y, float attention) {
    const int32_t column = x.low + corner % 2, row = y.low + corner / 2;
    const bool inside = (column >= 0) & (column < level.width) & (row >= 0) & (row < level.height);
    pixel = inside ? level.first_pixel + row * level.width + column : -1;
    weight =
        (corner % 2 ? x.fraction : 1 - x.fraction) * (corner / 2 ? y.fraction : 1 - y.fraction) * attention;
  }
};

struct DeformableAttention : declared::DeformableAttention {
  Level level[kMaxLevels];

  void prepare() {
    require(levels <= kMaxLevels, "there may be at most 32 levels");
    const char* mismatch = "level_shapes must be positive, and their areas must add up to value's pixels";
    int32_t seen = 0;
    for (int32_t i = 0; i < levels; ++i) {
      const int64_t height = level_shapes[2 * i], width = level_shapes[2 * i + 1];
      require(height > 0 && width > 0 && width <= (pixels - seen) / height, mismatch);
      level[i] = {static_cast<int32_t>(height), static_cast<int32_t>(width), seen};
      seen += level[i].height * level[i].width;
    }
    require(seen == pixels, mismatch);
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::deformable_attention
