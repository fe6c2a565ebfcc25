// Filters a picture across, a row at a time, and then down. Rows are floats throughout: they hold the
// fixed-point sums of uint8 pictures exactly.
#pragma once

#include <cstring>

#include "image/picture.h"
#include "image/resize_picture/taps.h"

namespace gf::pictures {

constexpr int32_t kLanes = 4;  // channels that are filtered at once; the next pixel overwrites any spare ones
constexpr int32_t kAnyTaps = 0;

// The rows of a picture, filtered across. It keeps the last few, since neighbouring results share them.
template <class T, int32_t kTaps>
class FilteredRows {
 public:
  FilteredRows(const T* picture, int32_t height, int32_t width, int32_t channels, const Taps& across)
      : picture_(picture),
        height_(height),
        width_(width),
        channels_(channels),
        across_(across),
        stride_(across.first.size() * channels + kLanes),
        padded_((width + 2 * kMargin) * int64_t{channels} + kLanes),
        kept_(kKept * stride_) {
    std::fill_n(numbers_, kKept, -1);
  }

  const float* operator[](int32_t row) {
    row = std::clamp(row, 0, height_ - 1);
    float* filtered = &kept_[row % kKept * stride_];
    if (numbers_[row % kKept] != row) {
      numbers_[row % kKept] = row;
      filter(pad(picture_ + row * width_ * channels_), filtered);
    }
    return filtered;
  }

 private:
  static constexpr int32_t kKept = std::max(kTaps, 1);

  const float* pad(const T* __restrict row) {
    const int64_t channels = channels_, length = width_ * channels;
    float* __restrict inside = &padded_[kMargin * channels];
    for (int64_t i = 0; i < length; ++i) inside[i] = row[i];
    for (int64_t i = 0; i < std::min(kTaps, kMargin) * channels; ++i) {
      inside[-1 - i] = inside[channels - 1 - i];
      inside[length + i] = inside[length + i - channels];
    }
    return inside;
  }

  void filter(const float* row, float* filtered) const {
    const int64_t channels = channels_, columns = across_.first.size(), most = kTaps ? kTaps : across_.most;
    const int32_t *first = across_.first.data(), *count = across_.count.data();
    const float* all_weights = across_.weights.data();
    // The last channels go first, so that spare lanes never land on finished ones.
    for (int64_t channel = (channels - 1) / kLanes * kLanes; channel >= 0; channel -= kLanes) {
      for (int64_t column = 0; column < columns; ++column) {
        const float *pixel = row + first[column] * channels + channel, *weights = all_weights + column * most;
        Lanes sum = load(pixel) * weights[0];
        for (int32_t k = 1; k < (kTaps ? kTaps : count[column]); ++k)
          sum += load(pixel + k * channels) * weights[k];
        std::memcpy(filtered + column * channels + channel, &sum, sizeof sum);
      }
    }
  }

  using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

  static Lanes load(const float* values) {
    Lanes lanes;
    std::memcpy(&lanes, values, sizeof lanes);
    return lanes;
  }

  const T* picture_;
  int32_t height_, width_, channels_;
  const Taps& across_;
  int64_t stride_;
  std::vector<float> padded_, kept_;
  int32_t numbers_[kKept];
};

// The ways to mix filtered rows into a row of the result.

template <int32_t kCount>
struct MixInFloats {
  static constexpr int32_t kTaps = kCount;

  template <class T>
  static T mix(const float* const* rows, const float* weights, int32_t i) {
    float sum = rows[0][i] * weights[0];
    for (int32_t k = 1; k < kTaps; ++k) sum += rows[k][i] * weights[k];
    return to_level<T>(sum);
  }
};

// OpenCV cuts each product to 16 bits before it adds them.
struct MixPairInFixedPoint {
  static constexpr int32_t kTaps = 2;

  template <class T>
  static T mix(const float* const* rows, const float* weights, int32_t i) {
    auto quarters = [&](int32_t k) -> int16_t {
      const int16_t value = static_cast<int32_t>(rows[k][i]) >> 4, weight = static_cast<int16_t>(weights[k]);
      return (value * weight) >> 16;
    };
    return static_cast<int16_t>(quarters(0) + quarters(1) + 2) >> 2;
  }
};

// Lanczos's weights overshoot by less than a factor of 2, so the sum fits.
struct MixEightInFixedPoint {
  static constexpr int32_t kTaps = 8;

  template <class T>
  static T mix(const float* const* rows, const float* weights, int32_t i) {
    int32_t sum = 1 << 21;
    for (int32_t k = 0; k < kTaps; ++k)
      sum += static_cast<int32_t>(rows[k][i]) * static_cast<int32_t>(weights[k]);
    return std::clamp(sum >> 22, 0, 255);
  }
};

template <class Mix, class T>
void mix_row(FilteredRows<T, Mix::kTaps>& filtered, const Taps& down, int32_t row, int32_t length,
             T* __restrict out) {
  const float* rows[Mix::kTaps];
  float weights[Mix::kTaps];
  for (int32_t k = 0; k < Mix::kTaps; ++k) {
    rows[k] = filtered[down.first[row] + k];
    weights[k] = down.weights_of(row)[k];
  }
  for (int32_t i = 0; i < length; ++i) out[i] = Mix::template mix<T>(rows, weights, i);
}

}  // namespace gf::pictures
