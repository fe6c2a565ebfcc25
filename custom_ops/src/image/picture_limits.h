// How large a picture may be. One picture of a single row, scaled to a fixed height, would fill any memory.
#pragma once

#include "graphferry/call.h"

namespace gf {

constexpr int64_t kMaxPictureSide = 1 << 20;
constexpr int64_t kMaxPictureElements = 1 << 28;  // of one that an op makes

inline void require_sides(const char* name, int64_t height, int64_t width) {
  if (std::min(height, width) >= 1 && std::max(height, width) <= kMaxPictureSide) return;
  throw Refusal(std::string(name) + " must have a height and a width of 1 to " +
                std::to_string(kMaxPictureSide) + ", not " + to_string({height, width}));
}

inline void require_picture_to_fit(const char* name, int64_t height, int64_t width, int64_t channels) {
  require_sides(name, height, width);
  require_at_most(kMaxPictureElements, name, {height, width, channels});
}

}  // namespace gf
