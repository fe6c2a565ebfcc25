// A batch whose images have different numbers of regions.
#pragma once

#include "graphferry/call.h"

namespace gf {

// Where each image's regions start, and then their total. Regions beyond it belong to no image.
inline std::vector<int32_t> image_starts(const int32_t* counts, int32_t images, int32_t regions) {
  std::vector<int32_t> starts = {0};
  for (int32_t image = 0; image < images; ++image) {
    require(0 <= counts[image] && counts[image] <= regions - starts.back(),
            "region_counts must not be negative, nor add up to more than the number of regions");
    starts.push_back(starts.back() + counts[image]);
  }
  return starts;
}

}  // namespace gf
