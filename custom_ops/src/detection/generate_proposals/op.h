// The proposals of a region proposal network: the best anchors, moved, clipped, filtered and suppressed.
#pragma once

#include <cfloat>

#include "declarations.h"
#include "detection/nms/problem.h"

namespace gf::generate_proposals {

// A proposal along one axis.
struct Extent {
  float low, high;
};

struct GenerateProposals : declared::GenerateProposals {
  void prepare() const {
    require(delta_channels == int64_t{4} * kinds, "deltas must have 4 channels for each channel of scores");
    require(anchor_count == int64_t{kinds} * height * width,
            "there must be an anchor for each score of an image");
  }

  GF_HOST_DEVICE float margin() const { return pixel_offset ? 1 : 0; }

  // Keys index the scores as they came, with -inf raised so that only NaN is left out.
  GF_HOST_DEVICE float score_to_rank(int32_t index) const {
    return scores[index] < -FLT_MAX ? -FLT_MAX : scores[index];
  }

  // With a threshold of 0 or less, Paddle neither suppresses nor applies post_nms_top_n.
  bool suppresses() const { return nms_threshold > 0; }

  nms::Problem problem(const float* ranked_scores, const float* decoded_boxes) const {
    const int32_t before = capped(anchor_count, pre_nms_top_n > 0 ? pre_nms_top_n : -1);
    const int32_t after = capped(before, suppresses() && post_nms_top_n > 0 ? post_nms_top_n : -1);
    const ScoreRows rows{ranked_scores, images, anchor_count, -INFINITY, before};
    return {rows,
            decoded_boxes,
            images,
            4,
            after,
            suppresses() ? nms_threshold : INFINITY,
            suppresses() ? nms_eta : 1,
            margin()};
  }

  // Writes the box that belongs to a score, and returns whether it is large enough.
  GF_HOST_DEVICE bool decode(int32_t index, float* box) const {
    const Extent x = decode_axis(index, 0), y = decode_axis(index, 1);
    box[0] = x.low, box[1] = y.low, box[2] = x.high, box[3] = y.high;
    return is_kept(x, index / anchor_count, 0) && is_kept(y, index / anchor_count, 1);
  }

  GF_HOST_DEVICE Extent decode_axis(int32_t index, int axis) const {
    constexpr float kMaxGrowth = 4.135166556742356f;  // log(1000 / 16)
    const int32_t cells = height * width, plane = index / cells, cell = index % cells;
    const int32_t anchor = 4 * (cell * kinds + plane % kinds) + axis,
                  delta = (4 * plane + axis) * cells + cell;
    const float size = anchors[anchor + 2] - anchors[anchor] + margin();
    const float centre = variances[anchor] * deltas[delta] * size + (anchors[anchor] + size / 2);
    const float growth = variances[anchor + 2] * deltas[delta + 2 * cells];
    const float half = nms::exact_exp(growth > kMaxGrowth ? kMaxGrowth : growth) * size / 2;
    const float end = image_size(plane / kinds, axis) - margin();
    return {clip(centre - half, end), clip(centre + half - margin(), end)};
  }

  GF_HOST_DEVICE bool is_kept(Extent extent, int32_t image, int axis) const {
    const float least = min_size > 1 ? min_size : 1, span = extent.high - extent.low;
    if (!pixel_offset) return span >= least;
    return span / image_scales[image] + 1 >= least && extent.low + (span + 1) / 2 <= image_size(image, axis);
  }

  GF_HOST_DEVICE float image_size(int32_t image, int axis) const {
    return image_shapes[2 * image + 1 - axis];
  }

  GF_HOST_DEVICE static float clip(float number, float end) {
    number = end < number ? end : number;
    return number < 0 ? 0 : number;
  }

  // An image without proposals gets one of zeros, for which `box` is null.
  GF_HOST_DEVICE void write(int32_t position, const float* box, float score) const {
    for (int i = 0; i < 4; ++i) proposals[4 * position + i] = box ? box[i] : 0;
    proposal_scores[position] = score;
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::generate_proposals
