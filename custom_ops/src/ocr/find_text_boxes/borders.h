// The borders of a bitmap's regions and of their holes, by Suzuki and Abe's border following (1985).
// A region's pixels touch at sides or corners, and a hole's at sides. Both kinds of border lie on the region.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <vector>

namespace gf::ocr {

struct Border {
  int32_t x, y;  // its first pixel, row by row
  bool of_hole;
};

class Bitmap {
 public:
  // With `dilate`, a pixel above the threshold also sets the three pixels to its right and below it.
  Bitmap(const float* values, int32_t height, int32_t width, float threshold, bool dilate)
      : height_(height), width_(width), cells_((height + size_t{2}) * (width + 2)) {
    for (int32_t y = 0; y < height; ++y) {
      uint8_t* row = cell(0, y);
      for (int32_t x = 0; x < width; ++x) row[x] = values[y * width + x] > threshold;
    }
    if (!dilate) return;
    for (int32_t y = height - 1; y >= 0; --y) {
      uint8_t* row = cell(0, y);
      const uint8_t* above = cell(0, y - 1);
      for (int32_t x = width - 1; x >= 0; --x) row[x] |= row[x - 1] | above[x] | above[x - 1];
    }
  }

  // The `count` borders that start last, the very last first. Call it once: it reads the marks of `follow`.
  std::deque<Border> last_borders(size_t count) {
    std::deque<Border> borders;
    for (int32_t y = 0; y < height_; ++y) {
      const uint8_t* row = cell(0, y);
      for (int32_t x = 0; x < width_; ++x) {
        if (row[x] == kClear) continue;
        const bool starts_region = row[x] == kSet && row[x - 1] == kClear;
        const bool starts_hole = !starts_region && row[x] != kRightSideFollowed && row[x + 1] == kClear;
        if (!starts_region && !starts_hole) continue;
        borders.push_front({x, y, starts_hole});
        follow(borders.front(), [](int32_t, int32_t, int32_t, int32_t) {});
        if (borders.size() > count) borders.pop_back();
      }
    }
    return borders;
  }

  // Calls step(x, y, next_x, next_y) for each move along a border, until it is back at the start.
  template <class Step>
  void follow(const Border& border, const Step& step) {
    int32_t x = border.x, y = border.y;
    auto is_set = [&](int direction) {
      return *cell(x + kAcross[direction], y + kDown[direction]) != kClear;
    };

    // The set neighbour that is first clockwise from the clear one is the border's last pixel.
    const int clear = border.of_hole ? kRight : kLeft;
    int back = (clear + 7) % 8;
    while (back != clear && !is_set(back)) back = (back + 7) % 8;
    if (back == clear) {
      *cell(x, y) = kRightSideFollowed;
      return step(x, y, x, y);
    }
    const int32_t last_x = x + kAcross[back], last_y = y + kDown[back];

    for (;;) {
      uint8_t& mark = *cell(x, y);
      if (mark == kSet) mark = kFollowed;
      int ahead = (back + 1) % 8;
      for (; !is_set(ahead); ahead = (ahead + 1) % 8) {
        if (ahead == kRight) mark = kRightSideFollowed;
      }
      const int32_t next_x = x + kAcross[ahead], next_y = y + kDown[ahead];
      step(x, y, next_x, next_y);
      if (x == last_x && y == last_y && next_x == border.x && next_y == border.y) return;
      x = next_x, y = next_y, back = (ahead + 4) % 8;
    }
  }

 private:
  enum : uint8_t { kClear, kSet, kFollowed, kRightSideFollowed };

  // The eight neighbours, anticlockwise.
  static constexpr int kRight = 0, kLeft = 4;
  static constexpr int kAcross[] = {1, 1, 0, -1, -1, -1, 0, 1}, kDown[] = {0, -1, -1, -1, 0, 1, 1, 1};

  // A frame of clear cells lies around the pixels.
  uint8_t* cell(int32_t x, int32_t y) { return &cells_[int64_t{y + 1} * (width_ + 2) + x + 1]; }

  int32_t height_, width_;
  std::vector<uint8_t> cells_;
};

}  // namespace gf::ocr
