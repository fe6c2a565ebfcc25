// Small things that several text ops need.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace gf::text {

using Text = std::string_view;

constexpr Text kWhitespace = " \t\n\v\f\r";

// Reads up to 8 bytes.
inline uint64_t little_endian(Text bytes) {
  uint64_t number = 0;
  for (size_t i = 0; i < bytes.size(); ++i) number |= uint64_t{static_cast<uint8_t>(bytes[i])} << 8 * i;
  return number;
}

inline Text without_leading_whitespace(Text text) {
  return text.substr(std::min(text.find_first_not_of(kWhitespace), text.size()));
}

// For error messages, which must be short and valid text.
inline std::string excerpt(Text text) {
  constexpr size_t kLongest = 60;
  std::string shown;
  for (char byte : text.substr(0, kLongest)) shown += byte >= ' ' && byte <= '~' ? byte : '?';
  return "'" + shown + (text.size() > kLongest ? "...'" : "'");
}

}  // namespace gf::text
