// Upright boxes and their overlap, rounded at each step as Paddle rounds them.
#pragma once

#include <cmath>
#include <cstdint>

#include "graphferry/portability.h"

namespace gf {

// `margin` is 1 where coordinates name pixels, both ends included, and otherwise 0.
struct Box {
  float left, top, right, bottom, area;

  GF_HOST_DEVICE static Box load(const float* corners, int32_t /*coordinates*/, float margin) {
    const float left = corners[0], top = corners[1], right = corners[2], bottom = corners[3];
    const bool inverted = right < left || bottom < top;
    return {left, top, right, bottom, inverted ? 0 : (right - left + margin) * (bottom - top + margin)};
  }

  // As TensorFlow reads a box: any two opposite corners will do, and one without area overlaps nothing.
  GF_HOST_DEVICE static Box mended(const float* corners) {
    const bool mirrored = corners[2] < corners[0], upturned = corners[3] < corners[1];
    const float left = corners[mirrored ? 2 : 0], right = corners[mirrored ? 0 : 2];
    const float top = corners[upturned ? 3 : 1], bottom = corners[upturned ? 1 : 3];
    const float area = (right - left) * (bottom - top);
    if (area > 0 && area < INFINITY) return {left, top, right, bottom, area};
    return {INFINITY, INFINITY, -INFINITY, -INFINITY, 0};
  }
};

// Intersection over union. It is NaN when two boxes without area touch. There are no branches here,
// so that a loop over boxes vectorises.
GF_HOST_DEVICE float overlap(const Box& better, const Box& box, float margin) {
  const bool apart = (better.left > box.right) | (better.right < box.left) | (better.top > box.bottom) |
                     (better.bottom < box.top);
  const float left = box.left < better.left ? better.left : box.left;
  const float top = box.top < better.top ? better.top : box.top;
  const float right = better.right < box.right ? better.right : box.right;
  const float bottom = better.bottom < box.bottom ? better.bottom : box.bottom;
  const float shared = (right - left + margin) * (bottom - top + margin);
  const float ratio = shared / (box.area + better.area - shared);
  return apart ? 0.0f : ratio;
}

}  // namespace gf
