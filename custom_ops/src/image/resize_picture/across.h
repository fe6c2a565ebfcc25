// The first pass of resizing: filters that make a row of the picture as wide as the result.
#pragma once

#include <cstring>

#include "image/picture.h"
#include "image/resize_picture/taps.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace gf::pictures {

constexpr int32_t kSpare = 4;  // values that a filter may write past the end of a row
constexpr int32_t kAnyTaps = 0;

// Floats also hold the fixed-point sums of uint8 pictures exactly.
template <class T, int32_t kTaps>
class FloatFilter {
 public:
  using Value = float;

  FloatFilter(const Taps& taps, int32_t width, int32_t channels)
      : taps_(taps),
        length_(width * channels),
        channels_(channels),
        padded_(length_ + 2 * kMargin * channels + kLanes) {}

  void operator()(const T* bare_row, float* filtered) {
    const int64_t channels = channels_, columns = taps_.first.size(), most = kTaps ? kTaps : taps_.most;
    const int32_t *first = taps_.first.data(), *count = taps_.count.data();
    const float *row = pad(bare_row), *all_weights = taps_.weights.data();
    // Spare lanes land on the next pixel's first channels, so those are written last.
    for (int64_t channel = (channels - 1) / kLanes * kLanes; channel >= 0; channel -= kLanes) {
#pragma GCC unroll 2
      for (int64_t column = 0; column < columns; ++column) {
        const float *pixel = row + first[column] * channels + channel, *weights = all_weights + column * most;
        Lanes sum = load(pixel) * weights[0];
        for (int32_t k = 1; k < (kTaps ? kTaps : count[column]); ++k)
          sum += load(pixel + k * channels) * weights[k];
        std::memcpy(filtered + column * channels + channel, &sum, sizeof sum);
      }
    }
  }

 private:
  static constexpr int32_t kLanes = 4;  // channels that are filtered at once
  using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

  static Lanes load(const float* values) {
    Lanes lanes;
    std::memcpy(&lanes, values, sizeof lanes);
    return lanes;
  }

  // Repeats the row's first and last pixels as far as taps reach.
  const float* pad(const T* __restrict row) {
    float* __restrict inside = &padded_[kMargin * channels_];
    for (int64_t i = 0; i < length_; ++i) inside[i] = row[i];
    for (int64_t i = 0; i < kTaps * channels_; ++i) {
      inside[-1 - i] = inside[channels_ - 1 - i];
      inside[length_ + i] = inside[length_ + i - channels_];
    }
    return inside;
  }

  const Taps& taps_;
  const int64_t length_, channels_;
  std::vector<float> padded_;
};

// Blends pairs of uint8 pixels in fixed point, and drops the last 4 bits as OpenCV does. This is what most
// pipelines run, so three channels have a loop of their own. The taps must start inside the row.
class BytePairFilter {
 public:
  using Value = int16_t;

  BytePairFilter(const Taps& taps, int32_t width, int32_t channels)
      : width_(width),
        channels_(channels),
        first_(taps.first),
        weights_(taps.weights.begin(), taps.weights.end()) {}

  void operator()(const uint8_t* row, int16_t* __restrict filtered) const {
    int32_t done = 0;
#if defined(__x86_64__)
    if (channels_ == 3 && __builtin_cpu_supports("avx2")) done = filter_in_fours(row, filtered);
#endif
    with_channels(channels_, [&](auto channels) {
      for (size_t column = done; column < first_.size(); ++column) {
        const uint8_t* left = row + first_[column] * channels;
        const uint8_t* right = first_[column] + 1 < width_ ? left + channels : left;
        const int16_t* weights = &weights_[2 * column];
        for (int32_t i = 0; i < channels; ++i)
          filtered[column * channels + i] = (left[i] * weights[0] + right[i] * weights[1]) >> 4;
      }
    });
  }

 private:
#if defined(__x86_64__)
  // Returns how many columns it did. It reads 8 bytes for each pair, so it stops short of the row's end.
  __attribute__((target("avx2"))) int32_t filter_in_fours(const uint8_t* row, int16_t* filtered) const {
    constexpr char o = -1;  // a byte of zeros
    const __m256i even_pair =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, o, 3, o, 1, o, 4, o, 2, o, 5, o, o, o, o, o));
    const __m256i odd_pair =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(8, o, 11, o, 9, o, 12, o, 10, o, 13, o, o, o, o, o));
    const __m256i no_gaps =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13, o, o, o, o));
    const __m256i even_weights = _mm256_setr_epi32(0, 0, 0, 0, 2, 2, 2, 2);
    const __m256i odd_weights = _mm256_setr_epi32(1, 1, 1, 1, 3, 3, 3, 3);

    const int32_t *first = first_.data(), columns = first_.size(), width = width_;
    const int16_t* weights = weights_.data();
    auto pair = [&](int32_t column) { return _mm_loadu_si64(row + 3 * int64_t{first[column]}); };
    int32_t column = 0;
    for (; column + 4 <= columns && first[column + 3] + 3 <= width;
         column += 4, weights += 8, filtered += 12) {
      const __m256i pairs = _mm256_setr_m128i(_mm_unpacklo_epi64(pair(column), pair(column + 1)),
                                              _mm_unpacklo_epi64(pair(column + 2), pair(column + 3)));
      const __m256i four = _mm256_castsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(weights)));
      const __m256i even = _mm256_madd_epi16(_mm256_shuffle_epi8(pairs, even_pair),
                                             _mm256_permutevar8x32_epi32(four, even_weights));
      const __m256i odd = _mm256_madd_epi16(_mm256_shuffle_epi8(pairs, odd_pair),
                                            _mm256_permutevar8x32_epi32(four, odd_weights));
      const __m256i sums = _mm256_packs_epi32(_mm256_srai_epi32(even, 4), _mm256_srai_epi32(odd, 4));
      const __m256i halves = _mm256_shuffle_epi8(sums, no_gaps);
      _mm_storeu_si128(reinterpret_cast<__m128i*>(filtered), _mm256_castsi256_si128(halves));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(filtered + 6), _mm256_extracti128_si256(halves, 1));
    }
    return column;
  }
#endif

  const int32_t width_, channels_;
  const std::vector<int32_t>& first_;
  const std::vector<int16_t> weights_;
};

}  // namespace gf::pictures
