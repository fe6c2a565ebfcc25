// DB's detector (Liao et al., 2020) marks the core of each line of text. As in PaddleOCR's DBPostProcess,
// each core gets a rectangle, which is scored, grown back to the line's size and scaled to the picture.
#include <map>
#include <optional>

#include "declarations.h"
#include "ocr/find_text_boxes/borders.h"
#include "ocr/find_text_boxes/rectangles.h"

namespace gf::ocr {
namespace {

// The first and last pixel of a shape in each of its rows.
class Extents {
 public:
  void add(int32_t x, int32_t y) {
    auto& [left, right] = rows_.try_emplace(y, x, x).first->second;
    left = std::min(left, x), right = std::max(right, x);
  }

  // Bresenham's line from left to right, which lags where two pixels are equally near.
  void add_line(Point from, Point to) {
    if (to.x < from.x) std::swap(from, to);
    const Point move = to - from;
    const double steps = std::max({move.x, std::abs(move.y), 1.0});
    for (double step = 0; step <= steps; ++step) {
      auto part = [&](double whole) {
        return std::copysign(std::ceil(std::abs(whole) * step / steps - 0.5), whole);
      };
      add(static_cast<int32_t>(from.x + part(move.x)), static_cast<int32_t>(from.y + part(move.y)));
    }
  }

  std::vector<Point> ends() const {
    std::vector<Point> points;
    for (const auto& [y, row] : rows_) {
      for (int32_t x : {row.first, row.second}) points.push_back({1.0 * x, 1.0 * y});
    }
    return points;
  }

  const auto& rows() const { return rows_; }

 private:
  std::map<int32_t, std::pair<int32_t, int32_t>> rows_;
};

struct TextBox {
  Corners corners;
  float score;
};

// By the top left corners, from top to bottom. Neighbours at nearly the same height go from left to right.
void put_in_reading_order(std::vector<TextBox>& boxes) {
  constexpr double kSameRow = 10;  // pixels
  std::stable_sort(boxes.begin(), boxes.end(), [](const TextBox& a, const TextBox& b) {
    return std::pair(a.corners[0].y, a.corners[0].x) < std::pair(b.corners[0].y, b.corners[0].x);
  });
  for (size_t next = 1; next < boxes.size(); ++next) {
    for (size_t i = next; i > 0; --i) {
      const Point move = boxes[i].corners[0] - boxes[i - 1].corners[0];
      if (std::abs(move.y) >= kSameRow || move.x >= 0) break;
      std::swap(boxes[i], boxes[i - 1]);
    }
  }
}

struct FindTextBoxes : declared::FindTextBoxes {
  static constexpr double kLeastCore = 3, kLeastBox = 5;  // short sides, in the map's pixels

  void prepare() {
    require(height <= 1 << 15 && width <= 1 << 15, "a side of the map may have 32768 pixels at most");
    for (int axis : {0, 1}) {
      require(0 <= picture_size[axis] && picture_size[axis] <= 1 << 24,
              "picture_size must be from 0 to 2^24");
    }
    require(0 <= *pixel_threshold && *pixel_threshold <= 1, "pixel_threshold must be from 0 to 1");
    require(0 <= *box_threshold && *box_threshold <= 1, "box_threshold must be from 0 to 1");
    require(0 <= *unclip_ratio && *unclip_ratio <= 10, "unclip_ratio must be from 0 to 10");
    require(0 <= max_candidates && max_candidates <= 100000, "max_candidates must be from 0 to 100000");
  }

  double mean_in_box(const Corners& box) const {
    Extents extents;
    for (int side = 0; side < 4; ++side)
      extents.add_line(box[side].truncated(), box[(side + 1) % 4].truncated());
    double sum = 0, count = 0;
    for (const auto& [y, row] : extents.rows()) {
      if (y < 0 || y >= height) continue;
      for (int32_t x = std::max(row.first, 0); x <= std::min(row.second, width - 1); ++x) {
        sum += probabilities[y * width + x], ++count;
      }
    }
    return sum / count;
  }

  // A pixel is inside if the border crosses its row an odd number of times before it.
  double mean_in_outline(Bitmap& bitmap, const Border& border, const Extents& extents) const {
    enum : uint8_t { kOnBorder = 1, kCrossing = 2 };
    const int32_t top = extents.rows().begin()->first;
    std::vector<std::pair<int32_t, std::vector<uint8_t>>> rows;  // each one's first column, and its marks
    for (const auto& [y, row] : extents.rows()) rows.emplace_back(row.first, row.second - row.first + 1);
    auto mark = [&](int32_t x, int32_t y) -> uint8_t& {
      return rows[y - top].second[x - rows[y - top].first];
    };
    bitmap.follow(border, [&](int32_t x, int32_t y, int32_t next_x, int32_t next_y) {
      mark(x, y) |= kOnBorder;
      if (y != next_y) (y < next_y ? mark(x, y) : mark(next_x, next_y)) ^= kCrossing;
    });

    double sum = 0, count = 0;
    for (const auto& [y, row] : extents.rows()) {
      bool inside = false;
      for (int32_t x = row.first; x <= row.second; ++x) {
        inside ^= (mark(x, y) & kCrossing) != 0;
        if (inside || mark(x, y)) sum += probabilities[y * width + x], ++count;
      }
    }
    return sum / count;
  }

  static double scaled(double position, int32_t from, int64_t to) {
    const double last = static_cast<double>(to);
    return std::max(0.0, std::min(std::nearbyint(position * (last / from)), last));
  }

  std::optional<TextBox> box_around(Bitmap& bitmap, const Border& border) const {
    Extents extents;
    bitmap.follow(border, [&](int32_t x, int32_t y, int32_t, int32_t) { extents.add(x, y); });
    const Rectangle core = least_rectangle(extents.ends());
    if (core.short_side < kLeastCore) return {};
    const auto score = static_cast<float>(score_outline ? mean_in_outline(bitmap, border, extents)
                                                        : mean_in_box(core.corners));
    if (!(score >= *box_threshold)) return {};

    const double area = core.short_side * core.long_side, perimeter = 2 * (core.short_side + core.long_side);
    Rectangle box = least_rectangle(outline_around(core.corners, area * *unclip_ratio / perimeter));
    if (box.short_side < kLeastBox) return {};
    for (Point& corner : box.corners) {
      corner = {scaled(corner.x, width, picture_size[1]), scaled(corner.y, height, picture_size[0])};
    }
    return TextBox{box.corners, score};
  }

  void run(CpuCall& call) {
    Bitmap bitmap(probabilities, height, width, *pixel_threshold, dilate);
    std::vector<TextBox> found;
    for (const Border& border : bitmap.last_borders(max_candidates)) {
      if (const auto box = box_around(bitmap, border)) found.push_back(*box);
    }
    put_in_reading_order(found);

    allocate_outputs(call, static_cast<int64_t>(found.size()));
    for (const TextBox& box : found) {
      for (Point corner : box.corners)
        *boxes++ = static_cast<float>(corner.x), *boxes++ = static_cast<float>(corner.y);
      *scores++ = box.score;
    }
  }
};

const Registration<FindTextBoxes> find_text_boxes;

}  // namespace
}  // namespace gf::ocr
