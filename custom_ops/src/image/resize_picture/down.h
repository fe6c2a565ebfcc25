// The second pass of resizing: mixing rows that were filtered across into a row of the result.
#pragma once

#include <utility>

#include "image/resize_picture/across.h"

namespace gf::pictures {

// The rows of a picture, filtered across. It keeps the last few, since neighbouring results share them.
template <class T, class Filter, int32_t kKept>
class FilteredRows {
 public:
  using Value = typename Filter::Value;

  FilteredRows(const T* picture, int32_t height, int32_t width, int32_t channels, const Taps& across)
      : picture_(picture),
        height_(height),
        length_(width * channels),
        filter_(across, width, channels),
        stride_(across.first.size() * channels + kSpare),
        kept_(kKept * stride_) {
    std::fill_n(numbers_, kKept, -1);
  }

  const Value* operator[](int32_t row) {
    row = std::clamp(row, 0, height_ - 1);
    Value* filtered = &kept_[row % kKept * stride_];
    if (std::exchange(numbers_[row % kKept], row) != row) filter_(picture_ + row * length_, filtered);
    return filtered;
  }

 private:
  const T* picture_;
  int32_t height_, length_;
  Filter filter_;
  int64_t stride_;
  std::vector<Value> kept_;
  int32_t numbers_[kKept];
};

// Each way to mix names its filter, and gives element i of the result.

template <class T, int32_t kCount>
struct MixInFloats {
  static constexpr int32_t kTaps = kCount;
  using Filter = FloatFilter<T, kTaps>;

  static T mix(const float* const* rows, const float* weights, int32_t i) {
    float sum = rows[0][i] * weights[0];
    for (int32_t k = 1; k < kTaps; ++k) sum += rows[k][i] * weights[k];
    return to_level<T>(sum);
  }
};

// OpenCV cuts each product to 16 bits before it adds them.
struct MixPairInFixedPoint {
  static constexpr int32_t kTaps = 2;
  using Filter = BytePairFilter;

  static uint8_t mix(const int16_t* const* rows, const int16_t* weights, int32_t i) {
    auto quarters = [&](int32_t k) -> int16_t { return (rows[k][i] * weights[k]) >> 16; };
    return static_cast<int16_t>(quarters(0) + quarters(1) + 2) >> 2;
  }
};

// Lanczos's weights overshoot by less than a factor of 2, so the sum fits.
struct MixEightInFixedPoint {
  static constexpr int32_t kTaps = 8;
  using Filter = FloatFilter<uint8_t, kTaps>;

  static uint8_t mix(const float* const* rows, const float* weights, int32_t i) {
    int32_t sum = 1 << 21;
    for (int32_t k = 0; k < kTaps; ++k)
      sum += static_cast<int32_t>(rows[k][i]) * static_cast<int32_t>(weights[k]);
    return std::clamp(sum >> 22, 0, 255);
  }
};

template <class Mix, class Rows, class T>
void mix_row(Rows& filtered, const Taps& down, int32_t row, int32_t length, T* __restrict out) {
  const typename Rows::Value* rows[Mix::kTaps];
  typename Rows::Value weights[Mix::kTaps];
  for (int32_t k = 0; k < Mix::kTaps; ++k) {
    rows[k] = filtered[down.first[row] + k];
    weights[k] = down.weights_of(row)[k];
  }
  for (int32_t i = 0; i < length; ++i) out[i] = Mix::mix(rows, weights, i);
}

}  // namespace gf::pictures
