// What the ops on one decoded picture share.
#pragma once

#include <type_traits>

#include "graphferry/call.h"

namespace gf::pictures {

// Without limits, a picture of one row that is scaled to a fixed height would fill any memory.
constexpr int64_t kMaxSide = 1 << 20, kMaxChannels = 512, kMaxResultElements = 1 << 28;

inline void require_picture(const std::string& name, int64_t height, int64_t width, int64_t channels) {
  if (std::min(height, width) < 1 || std::max(height, width) > kMaxSide) {
    throw Refusal(name + " must have a height and a width of 1 to " + std::to_string(kMaxSide) + ", not " +
                  to_string({height, width}));
  }
  if (channels < 1 || channels > kMaxChannels) {
    throw Refusal(name + " must have 1 to " + std::to_string(kMaxChannels) + " channels, not " +
                  std::to_string(channels));
  }
}

inline void require_result(const char* name, int64_t height, int64_t width, int64_t channels) {
  require_picture(name, height, width, channels);
  require_at_most(kMaxResultElements, name, {height, width, channels});
}

// Calls work(channels), with a constant for the usual numbers, so that loops over them are unrolled.
template <class Work>
void with_channels(int32_t channels, Work work) {
  if (channels == 1) return work(std::integral_constant<int32_t, 1>());
  if (channels == 3) return work(std::integral_constant<int32_t, 3>());
  work(channels);
}

// For uint8, the nearest level, with ties to even. Unlike `rint`, adding and taking away 1.5 * 2^23
// vectorises on every processor.
template <class T>
T to_level(float value) {
  if constexpr (std::is_same_v<T, uint8_t>) {
    constexpr float kNoFraction = 12582912;
    return std::clamp(static_cast<int32_t>(value + kNoFraction - kNoFraction), 0, 255);
  } else {
    return value;
  }
}

}  // namespace gf::pictures
