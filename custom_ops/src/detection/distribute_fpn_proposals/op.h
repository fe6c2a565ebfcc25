// Sorts regions, stably, by the level of a feature pyramid that suits their size.
#pragma once

#include "declarations.h"
#include "detection/batch.h"
#include "detection/nms/boxes.h"

namespace gf::distribute_fpn_proposals {

struct DistributeFpnProposals : declared::DistributeFpnProposals {
  void prepare() const {
    require(0 <= min_level && min_level <= max_level && max_level < 64,
            "the levels must keep to 0 <= min_level <= max_level < 64");
    require(refer_scale > 0, "refer_scale must be positive");
  }

  GF_HOST_DEVICE int32_t levels() const { return max_level - min_level + 1; }

  // Counted from min_level, which is also where Paddle puts a region whose area is not finite.
  GF_HOST_DEVICE int32_t level_of(int32_t region) const {
    const float side = sqrtf(Box::load(boxes + 4 * region, 4, pixel_offset ? 1 : 0).area);
    // In double, so that every device's logarithm rounds to the same float.
    const float octaves = static_cast<float>(log2(double{side / refer_scale + 1e-6f}));
    const float level = floorf(octaves + refer_level);
    if (!(level > min_level && level < INFINITY)) return 0;
    return (level < max_level ? static_cast<int32_t>(level) : max_level) - min_level;
  }

  GF_HOST_DEVICE void write(int32_t position, int32_t region) const {
    for (int i = 0; i < 4; ++i) sorted_boxes[4 * position + i] = boxes[4 * region + i];
    positions[region] = position;
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::distribute_fpn_proposals
