// Lines of text as PaddleOCR hands them to its models. A box is first straightened at its own size, with
// cubic interpolation, and then resized with linear interpolation. Neither step rounds to whole levels.
#pragma once

#include "declarations.h"
#include "image/picture.h"

namespace gf::ocr {

struct Colour {
  float first = 0, second = 0, third = 0;

  GF_HOST_DEVICE Colour operator+(Colour other) const {
    return {first + other.first, second + other.second, third + other.third};
  }
  GF_HOST_DEVICE Colour operator*(float factor) const {
    return {first * factor, second * factor, third * factor};
  }
  GF_HOST_DEVICE Colour mixed(Colour other, float share) const { return *this * (1 - share) + other * share; }
};

// NaN gives `low`.
template <class T>
GF_HOST_DEVICE T clamped(T value, T low, T high) {
  return value > low ? (value < high ? value : high) : low;
}

// One coordinate of a projective map, as a function of a column and a row.
struct Plane {
  double across, down, origin;

  GF_HOST_DEVICE double at(int32_t column, int32_t row) const {
    return across * column + down * row + origin;
  }

  // The same plane for a picture of this width that is turned a quarter anticlockwise.
  GF_HOST_DEVICE Plane turned(int32_t width) const { return {down, -across, at(width - 1, 0)}; }
};

// A straightened line, and where its pixels lie in the picture.
struct Line {
  int32_t width = 0, height = 0;  // 0 if the box is not finite
  Plane x{}, y{}, depth{};

  Line() = default;

  GF_HOST_DEVICE Line(const float* box, bool upside_down) {
    const double x0 = box[0], y0 = box[1], x1 = box[2], y1 = box[3];
    const double x2 = box[4], y2 = box[5], x3 = box[6], y3 = box[7];
    const double skew_x = x0 - x1 + x2 - x3, skew_y = y0 - y1 + y2 - y3;
    if (!(fabs(skew_x) + fabs(skew_y) < INFINITY)) return;
    width = longer_side(x1 - x0, y1 - y0, x2 - x3, y2 - y3);
    height = longer_side(x3 - x0, y3 - y0, x2 - x1, y2 - y1);

    // The map from a square to four corners (Heckbert, 1989). A box with no area gets no perspective.
    const double area = (x1 - x2) * (y3 - y2) - (x3 - x2) * (y1 - y2);
    const double g = area == 0 ? 0 : (skew_x * (y3 - y2) - skew_y * (x3 - x2)) / area;
    const double h = area == 0 ? 0 : (skew_y * (x1 - x2) - skew_x * (y1 - y2)) / area;
    x = {(x1 - x0 + g * x1) / width, (x3 - x0 + h * x3) / height, x0};
    y = {(y1 - y0 + g * y1) / width, (y3 - y0 + h * y3) / height, y0};
    depth = {g / width, h / height, 1};

    if (2 * height >= 3 * width) turn();  // text that runs down the page
    if (upside_down) turn(), turn();
  }

 private:
  GF_HOST_DEVICE static int32_t longer_side(double x, double y, double other_x, double other_y) {
    const double length = sqrt(fmax(x * x + y * y, other_x * other_x + other_y * other_y));
    return static_cast<int32_t>(clamped<double>(length, 1, 1 << 24));
  }

  GF_HOST_DEVICE void turn() {
    const int32_t old_width = width;
    x = x.turned(width), y = y.turned(width), depth = depth.turned(width);
    width = height, height = old_width;
  }
};

// The two pixels that a resized one lies between, along one axis.
struct Between {
  int32_t low, high;
  float share;  // of `high`

  GF_HOST_DEVICE Between(int32_t resized, int32_t resized_size, int32_t size) {
    const double position = clamped<double>((resized + 0.5) * size / resized_size - 0.5, 0, size - 1);
    low = static_cast<int32_t>(position);
    share = static_cast<float>(position - low);
    high = low + (share > 0);
  }
};

// Keys's cubic with a = -0.75, over four pixels along one axis. The picture's edge repeats outside it.
struct Cubic {
  int32_t second, last;
  float past;  // how far the sample is past the second pixel

  GF_HOST_DEVICE Cubic(double position, int32_t size) : last(size - 1) {
    const double shifted =
        clamped<double>(position, -1, size) + 1;  // not negative, so that a cast rounds down
    second = static_cast<int32_t>(shifted) - 1;
    past = static_cast<float>(shifted - (second + 1));
  }

  template <class Read>
  GF_HOST_DEVICE Colour blend(const Read& read) const {
    auto at = [&](int32_t step) { return read(clamped(second + step, 0, last)); };
    if (past == 0) return at(0);
    auto inner = [](float t) { return (1.25f * t - 2.25f) * t * t + 1; };
    const float rest = 1 - past, outer = -0.75f * past * rest;
    return at(-1) * (outer * rest) + at(0) * inner(past) + at(1) * inner(rest) + at(2) * (outer * past);
  }
};

struct CropLines : declared::CropLines {
  int32_t rows = 0, columns = 0;
  Colour factor, offset;  // the inputs on the host are copied, for CUDA's sake

  void prepare() {
    require(size[0] > 0 && size[1] > 0, "size must be positive");
    require_at_most(pictures::kMaxResultElements, "the output", {line_count, 3, size[0], size[1]});
    rows = static_cast<int32_t>(size[0]), columns = static_cast<int32_t>(size[1]);
    factor = {scale[0], scale[1], scale[2]}, offset = {shift[0], shift[1], shift[2]};
  }

  GF_HOST_DEVICE Line line(int32_t index) const {
    return height > 0 && width > 0 ? Line(boxes + 8 * index, upside_down[index]) : Line();
  }

  // How many columns the line fills. The rest are padding.
  GF_HOST_DEVICE int32_t filled_columns(const Line& line) const {
    if (line.width == 0) return 0;
    const double in_proportion = ceil(rows * (static_cast<double>(line.width) / line.height));
    return stretch || in_proportion > columns ? columns : static_cast<int32_t>(in_proportion);
  }

  GF_HOST_DEVICE Colour straightened(const Line& line, int32_t column, int32_t row) const {
    const double nearness = 1 / line.depth.at(column, row);
    const Cubic across(line.x.at(column, row) * nearness, width),
        down(line.y.at(column, row) * nearness, height);
    const Colour colour = down.blend([&](int32_t y) {
      return across.blend([&](int32_t x) {
        const uint8_t* pixel = picture + 3 * (y * width + x);
        return Colour{1.0f * pixel[0], 1.0f * pixel[1], 1.0f * pixel[2]};
      });
    });
    auto level = [](float value) { return clamped<float>(value, 0, 255); };
    return {level(colour.first), level(colour.second), level(colour.third)};
  }

  GF_HOST_DEVICE Colour normalised(Colour colour) const {
    if (reverse_channels) colour = {colour.third, colour.second, colour.first};
    return Colour{colour.first * factor.first, colour.second * factor.second, colour.third * factor.third} +
           offset;
  }

  GF_HOST_DEVICE void write(int32_t index, int32_t row, int32_t column, Colour colour) const {
    float* pixel = lines + (3 * index * rows + row) * columns + column;
    pixel[0] = colour.first, pixel[rows * columns] = colour.second, pixel[2 * rows * columns] = colour.third;
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::ocr
