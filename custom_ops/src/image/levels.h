// From a computed value to an element of a picture.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

namespace gf {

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

}  // namespace gf
