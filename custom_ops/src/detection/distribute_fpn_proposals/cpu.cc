// A counting sort.
#include <numeric>

#include "detection/distribute_fpn_proposals/op.h"

namespace gf::distribute_fpn_proposals {

static const Registration<DistributeFpnProposals> registration;

void DistributeFpnProposals::run(CpuCall& call) {
  const std::vector<int32_t> starts = image_starts(region_counts, images, regions);
  allocate_outputs(call, starts.back());
  std::vector<uint8_t> level(starts.back());
  call.parallel_for(starts.back(), 16, [&](int32_t region) { level[region] = level_of(region); });

  std::vector<int32_t> next(levels() + 1);
  std::fill_n(counts, levels() * images, 0);
  for (int32_t image = 0; image < images; ++image) {
    for (int32_t region = starts[image]; region < starts[image + 1]; ++region) {
      ++counts[level[region] * images + image], ++next[level[region] + 1];
    }
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (int32_t region = 0; region < starts.back(); ++region) write(next[level[region]]++, region);
}

}  // namespace gf::distribute_fpn_proposals
