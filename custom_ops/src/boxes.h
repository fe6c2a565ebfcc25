// Upright boxes and their overlap, rounded at each step as Paddle rounds them.
#pragma once

#include "portability.h"

namespace gf {

// nvcc would otherwise fuse the product into the sum that follows it.
GF_HOST_DEVICE float rounded_product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

struct Box {
  float left, top, right, bottom, area;
};

// `margin` is 1 where coordinates name pixels, both ends included, and otherwise 0.
GF_HOST_DEVICE Box load_box(const float* corners, float margin) {
  const float left = corners[0], top = corners[1], right = corners[2], bottom = corners[3];
  const bool inverted = right < left || bottom < top;
  const float area = rounded_product(right - left + margin, bottom - top + margin);
  return {left, top, right, bottom, inverted ? 0 : area};
}

// Whether `kept` removes `box`. An overlap of NaN does, as when two boxes without area touch.
// There are no branches here, so that a loop over kept boxes vectorises.
GF_HOST_DEVICE bool suppresses(const Box& kept, const Box& box, float margin, float threshold) {
  const bool apart =
      (kept.left > box.right) | (kept.right < box.left) | (kept.top > box.bottom) | (kept.bottom < box.top);
  const float left = box.left < kept.left ? kept.left : box.left;
  const float top = box.top < kept.top ? kept.top : box.top;
  const float right = kept.right < box.right ? kept.right : box.right;
  const float bottom = kept.bottom < box.bottom ? kept.bottom : box.bottom;
  const float shared = rounded_product(right - left + margin, bottom - top + margin);
  const float overlap = shared / (box.area + kept.area - shared);
  return !((apart ? 0.0f : overlap) <= threshold);
}

}  // namespace gf
