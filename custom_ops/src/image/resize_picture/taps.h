// Which pixels along one axis make each pixel of a resized picture, and with what weights.
// Each step is in float or in double as it is in OpenCV, because the last bit can decide a level.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace gf::pictures {

constexpr int32_t kMargin = 8;     // no tap lies further outside the picture
constexpr float kFixedOne = 2048;  // a weight of 1, in the fixed point of uint8 pictures

// One axis of a picture, before and after.
struct Stretch {
  int32_t before, after;
  double scale;

  double step() const { return 1 / scale; }
  bool has_whole_step() const { return step() == std::round(step()); }

  // Where the middle of a new pixel lies among the old ones.
  double middle_of(int32_t pixel) const { return std::min((pixel + 0.5) * step() - 0.5, before + 1.0); }

  int32_t start_of(int32_t pixel) const {
    return static_cast<int32_t>(std::min(pixel * step(), before - 1.0));
  }
};

// New pixel i is the sum over k < count[i] of weights_of(i)[k] times old pixel first[i] + k.
// A pixel outside the picture repeats the edge.
struct Taps {
  int32_t most;
  std::vector<int32_t> first, count;
  std::vector<float> weights;

  Taps(int32_t pixels, int32_t most)
      : most(most), first(pixels), count(pixels, most), weights(int64_t{pixels} * most) {}

  float* weights_of(int32_t pixel) { return &weights[int64_t{pixel} * most]; }
  const float* weights_of(int32_t pixel) const { return &weights[int64_t{pixel} * most]; }

  void set_pair(int32_t pixel, int32_t low, float fraction) {
    first[pixel] = low;
    weights_of(pixel)[0] = 1 - fraction;
    weights_of(pixel)[1] = fraction;
  }

  // In fixed point, two weights on the same pixel need not add up to one.
  void snap_pairs_to_edges(int32_t size) {
    for (int32_t pixel = 0; pixel < static_cast<int32_t>(first.size()); ++pixel) {
      if (first[pixel] < 0 || first[pixel] >= size - 1)
        set_pair(pixel, std::clamp(first[pixel], 0, size - 1), 0);
    }
  }

  void round_to_fixed_point() {
    for (float& weight : weights) weight = std::rint(weight * kFixedOne);
  }
};

template <class Position>
Taps linear_taps(const Stretch& axis) {
  Taps taps(axis.after, 2);
  for (int32_t pixel = 0; pixel < axis.after; ++pixel) {
    const Position middle = axis.middle_of(pixel), low = std::floor(middle);
    taps.set_pair(pixel, static_cast<int32_t>(low), middle - low);
  }
  return taps;
}

// Keys' cubic, with a = -0.75.
inline Taps cubic_taps(const Stretch& axis) {
  auto near = [](double distance) { return (1.25 * distance - 2.25) * distance * distance + 1; };
  auto far = [](double distance) { return ((-0.75 * distance + 3.75) * distance - 6) * distance + 3; };
  Taps taps(axis.after, 4);
  for (int32_t pixel = 0; pixel < axis.after; ++pixel) {
    const double middle = axis.middle_of(pixel), low = std::floor(middle), fraction = middle - low;
    const double weights[] = {far(1 + fraction), near(fraction), near(1 - fraction), far(2 - fraction)};
    taps.first[pixel] = static_cast<int32_t>(low) - 1;
    std::copy_n(weights, 4, taps.weights_of(pixel));
  }
  return taps;
}

// sinc(d) sinc(d / 4). All taps share the factor sin(pi d) but for its sign, so normalising cancels it.
inline Taps lanczos_taps(const Stretch& axis) {
  constexpr double kQuarterPi = 0.78539816339744831;
  constexpr float kOnThePixel = 1e30f;  // outweighs the other taps
  Taps taps(axis.after, 8);
  for (int32_t pixel = 0; pixel < axis.after; ++pixel) {
    const float middle = axis.middle_of(pixel), low = std::floor(middle), from_first = middle - low + 3;
    float *weights = taps.weights_of(pixel), sum = 0;
    for (int32_t k = 0; k < 8; ++k) {
      const double distance = from_first - k, angle = distance * kQuarterPi, sign = k % 2 ? 1 : -1;
      weights[k] = std::abs(distance) < 1e-6 ? kOnThePixel : sign * std::sin(angle) / (angle * angle);
      sum += weights[k];
    }
    for (int32_t k = 0; k < 8; ++k) weights[k] *= 1 / sum;
    taps.first[pixel] = static_cast<int32_t>(low) - 3;
  }
  return taps;
}

// Where either axis grows, the area method blends just two pixels on both.
inline Taps growing_area_taps(const Stretch& axis) {
  Taps taps(axis.after, 2);
  for (int32_t pixel = 0; pixel < axis.after; ++pixel) {
    const int32_t low = axis.start_of(pixel);
    const float overhang = (pixel + 1) - (low + 1) * axis.scale;
    taps.set_pair(pixel, low, overhang <= 0 ? 0 : overhang - std::floor(overhang));
  }
  return taps;
}

// Each old pixel counts for as much of it as the new one covers.
inline Taps shrinking_area_taps(const Stretch& axis) {
  constexpr double kSliver = 1e-3;  // is left out
  const double step = axis.step();
  Taps taps(axis.after, static_cast<int32_t>(std::min<double>(step + 2, axis.before)));
  for (int32_t pixel = 0; pixel < axis.after; ++pixel) {
    const double start = std::min(pixel * step, axis.before - kSliver), end = start + step;
    const double length = std::min(step, axis.before - start);
    const int32_t last = static_cast<int32_t>(std::min(end, axis.before - 1.0));
    const int32_t first_whole = std::min(static_cast<int32_t>(std::ceil(start)), last);
    const bool has_head = first_whole - start > kSliver, has_tail = end - last > kSliver;
    float* weight = taps.weights_of(pixel);
    if (has_head) *weight++ = (first_whole - start) / length;
    weight = std::fill_n(weight, last - first_whole, 1 / length);
    if (has_tail) *weight++ = std::min({end - last, 1.0, length}) / length;
    taps.first[pixel] = first_whole - has_head;
    taps.count[pixel] = weight - taps.weights_of(pixel);
  }
  return taps;
}

}  // namespace gf::pictures
