// TensorFlow's NMS over a batch and its classes. Once its scores are rearranged and its boxes mended,
// it is multiclass NMS with a limit for each class, and reports an image's detections best first.
#pragma once

#include "declarations.h"
#include "detection/nms/problem.h"

namespace gf::combined_nms {

struct CombinedNms : declared::CombinedNms {
  int32_t slots = 0;  // in each image's outputs

  void prepare() {
    require(variants == 1 || variants == classes, "there must be one box for all classes, or one for each");
    require(class_limit[0] >= 0 && image_limit[0] >= 0, "the limits must not be negative");
    require(0 <= iou_threshold[0] && iou_threshold[0] <= 1, "iou_threshold must be from 0 to 1");
    require_at_most(1 << 24, "the padded batch", {images, image_limit[0]});
    slots = image_limit[0];
  }

  GF_HOST_DEVICE int32_t box_total() const { return images * box_count * variants; }
  GF_HOST_DEVICE int32_t score_total() const { return images * box_count * classes; }

  GF_HOST_DEVICE void mend(int32_t index, float* mended) const {
    const Box box = Box::mended(boxes + 4 * index);
    float* corners = mended + 4 * index;
    corners[0] = box.left, corners[1] = box.top, corners[2] = box.right, corners[3] = box.bottom;
  }

  GF_HOST_DEVICE void arrange(int32_t image, int32_t label, int32_t box, float* by_class) const {
    by_class[(image * classes + label) * box_count + box] =
        scores[(image * box_count + box) * classes + label];
  }

  // Where each image's boxes start, if each class has its own.
  std::vector<int32_t> starts() const {
    std::vector<int32_t> first(variants > 1 ? images : 0);
    for (size_t image = 0; image < first.size(); ++image)
      first[image] = static_cast<int32_t>(image) * box_count;
    return first;
  }

  nms::Problem problem(const float* by_class, const float* mended, const int32_t* image_starts) const {
    const int32_t size = classes > 0 ? box_count : 0;
    const ScoreRows rows{by_class, images * classes, size, score_threshold[0], size, std::max(classes, 1)};
    const int32_t allowance = std::min(slots, classes * size);
    return {rows, mended, images, 4, allowance, iou_threshold[0], 1, 0, image_starts, class_limit[0]};
  }

  GF_HOST_DEVICE void clear(int32_t slot) const {
    kept_scores[slot] = labels[slot] = 0;
    for (int i = 0; i < 4; ++i) kept_boxes[4 * slot + i] = 0;
  }

  // Boxes are reported as they were given.
  GF_HOST_DEVICE void write(int32_t slot, const nms::Problem& problem, SortKey key) const {
    const int32_t row = index_of(key) / box_count;
    kept_scores[slot] = problem.rows.scores[index_of(key)];
    labels[slot] = static_cast<float>(row % classes);
    for (int i = 0; i < 4; ++i) kept_boxes[4 * slot + i] = boxes[4 * problem.box_index(row, key) + i];
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::combined_nms
