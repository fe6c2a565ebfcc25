// TensorFlow's soft NMS. In each turn the best candidate is kept, and lowers the scores of those that it
// overlaps.
#pragma once

#include "declarations.h"
#include "detection/nms/problem.h"

namespace gf::soft_nms {

struct SoftNms : declared::SoftNms {
  int32_t slots = 0;
  float max_overlap = 0, min_score = 0, scale = 0;
  bool is_soft = false;

  void prepare() {
    require(limit[0] >= 0, "limit must not be negative");
    require(0 <= iou_threshold[0] && iou_threshold[0] <= 1, "iou_threshold must be from 0 to 1");
    require(sigma[0] >= 0, "sigma must not be negative");
    slots = std::min(limit[0], box_count);
    max_overlap = iou_threshold[0], min_score = score_threshold[0];
    is_soft = sigma[0] > 0;
    scale = is_soft ? -0.5f / sigma[0] : 0;
  }

  // A score of NaN is never a candidate's.
  GF_HOST_DEVICE bool is_candidate(float score) const { return score > min_score; }

  GF_HOST_DEVICE float decayed(float score, float shared) const {
    if (!is_soft) return shared > max_overlap ? NAN : score;
    return shared > 0 ? score * nms::exact_exp(scale * shared * shared) : score;
  }

  // Decay raises a negative score, but TensorFlow notices only when that box's turn has come.
  GF_HOST_DEVICE SortKey key(int32_t index, float score) const {
    return make_key(score < scores[index] ? score : scores[index], index);
  }

  GF_HOST_DEVICE Box box(int32_t index) const { return Box::mended(boxes + 4 * index); }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::soft_nms
