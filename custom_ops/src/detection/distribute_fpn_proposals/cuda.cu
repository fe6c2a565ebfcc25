// A block for each level of each image, which counts its regions and, after a prefix sum, places them.
#include "detection/distribute_fpn_proposals/op.h"
#include "detection/ranking/lists.h"

namespace gf::distribute_fpn_proposals {
namespace {

// The regions of this block's level within this thread's span of the image.
struct Share {
  int32_t level, count = 0;
  Span span;

  __device__ Share(const DistributeFpnProposals& op, const int32_t* image_starts)
      : level(blockIdx.x / op.images),
        span(image_starts[blockIdx.x % op.images], image_starts[blockIdx.x % op.images + 1]) {
    for (int32_t region = span.begin; region < span.end; ++region) count += op.level_of(region) == level;
  }
};

__global__ void count_regions(DistributeFpnProposals op, const int32_t* image_starts) {
  const int32_t total = sum_through_own(Share(op, image_starts).count);
  if (threadIdx.x == kThreads - 1) op.counts[blockIdx.x] = total;
}

__global__ void place_regions(DistributeFpnProposals op, const int32_t* image_starts,
                              const int32_t* run_starts) {
  const Share share(op, image_starts);
  int32_t position = run_starts[blockIdx.x] + sum_through_own(share.count) - share.count;
  for (int32_t region = share.span.begin; region < share.span.end; ++region) {
    if (op.level_of(region) == share.level) op.write(position++, region);
  }
}

}  // namespace

void DistributeFpnProposals::run(CudaCall& call) {
  const std::vector<int32_t> starts = image_starts(region_counts, images, regions);
  allocate_outputs(call, starts.back());
  const int32_t* first = upload(call, starts);
  const int32_t runs = levels() * images;
  launch(call, count_regions, runs, *this, first);
  launch(call, place_regions, runs, *this, first, place_runs(call, counts, runs));
}

}  // namespace gf::distribute_fpn_proposals
