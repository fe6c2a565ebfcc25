// Multiclass NMS, for boxes that all classes share and for regions with a box for each class.
#pragma once

#include "declarations.h"
#include "detection/batch.h"
#include "detection/nms/problem.h"

namespace gf::multiclass_nms {

using nms::Problem;

template <class Op>
Problem greedy_problem_of(const Op& op, const float* scores, int32_t box_count, int32_t coordinates) {
  Problem problem = nms::problem_of(op, scores, box_count, coordinates);
  problem.overlap_threshold = op.nms_threshold;
  problem.eta = op.nms_eta;
  return problem;
}

struct MulticlassNms : declared::MulticlassNms {
  void prepare() const {
    require(coordinates == 4 || (coordinates % 8 == 0 && 8 <= coordinates && coordinates <= 32),
            "a box must have 4 coordinates, or 8, 16, 24 or 32 if it is a polygon");
  }

  Problem problem() const { return greedy_problem_of(*this, scores, box_count, coordinates); }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

// Its scores are first rearranged as MulticlassNms has them, each row as long as the longest.
struct RegionNms : declared::RegionNms {
  int32_t longest = 0;

  std::vector<int32_t> starts() const { return image_starts(region_counts, images, regions); }

  void prepare() {
    const std::vector<int32_t> first = starts();
    for (int32_t i = 0; i < images; ++i) longest = std::max(longest, first[i + 1] - first[i]);
    // One long image among many empty ones must not make a small request take gigabytes.
    const int64_t limit = std::clamp<int64_t>(int64_t{16} * regions * classes, 1 << 24, kMaxElements);
    require_at_most(limit, "the batch, padded to its longest image,", {images, classes, longest});
  }

  GF_HOST_DEVICE int32_t padded_size() const { return images * classes * longest; }

  // Fills the padding with NaN, which is never a candidate.
  GF_HOST_DEVICE float padded_score(const int32_t* starts, int32_t image, int32_t label,
                                    int32_t column) const {
    const int32_t region = starts[image] + column;
    return region < starts[image + 1] ? scores[region * classes + label] : NAN;
  }

  Problem problem(const float* padded_scores, const int32_t* starts) const {
    Problem problem = greedy_problem_of(*this, padded_scores, longest, 4);
    problem.image_starts = starts;
    return problem;
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::multiclass_nms
