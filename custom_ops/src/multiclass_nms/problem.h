// Batched multiclass NMS, as the CPU and the CUDA kernel both see it.
//
// A row is the scores of one class in one image. Its candidates are its best scores above the
// threshold, and its survivors are the candidates that no better survivor suppresses. An image
// reports its best survivors. Keys index the scores tensor as a whole, so ties go to the lower
// class and then to the lower box.
#pragma once

#include <cstddef>
#include <cstdint>

#include "boxes.h"
#include "sort_key.h"

namespace gf::multiclass_nms {

constexpr int kDetectionWidth = 6;  // label, score, four coordinates

struct Problem {
  const float* boxes;   // [images, box_count, 4]
  const float* scores;  // [images, classes, box_count]
  int32_t images, classes, box_count;
  int32_t background;      // a class, or -1
  int32_t max_candidates;  // of a row; at most box_count
  int32_t max_detections;  // of an image; at most classes * max_candidates
  float score_threshold, overlap_threshold, eta, margin;

  GF_HOST_DEVICE int32_t rows() const { return images * classes; }

  GF_HOST_DEVICE bool limits_detections() const { return max_detections < classes * max_candidates; }

  // The overlap threshold that holds after one more box of a row has survived.
  GF_HOST_DEVICE float tighten(float threshold) const {
    return eta < 1 && threshold > 0.5f ? threshold * eta : threshold;
  }

  // Counts through the whole batch.
  GF_HOST_DEVICE int32_t box_index(int32_t row, SortKey key) const {
    return row / classes * box_count + (index_of(key) - row * box_count);
  }

  GF_HOST_DEVICE Box box(int32_t row, SortKey key) const {
    return load_box(boxes + int64_t{4} * box_index(row, key), margin);
  }
};

struct Outputs {
  float* detections;  // [total, kDetectionWidth]
  int32_t* indices;   // [total, 1]
  int32_t* counts;    // [images]
};

GF_HOST_DEVICE void write_detection(const Problem& problem, int32_t row, SortKey key, const Outputs& outputs,
                                    int64_t position) {
  const int32_t box = problem.box_index(row, key);
  float* detection = outputs.detections + position * kDetectionWidth;
  detection[0] = static_cast<float>(row % problem.classes);
  detection[1] = problem.scores[index_of(key)];
  for (int i = 0; i < 4; ++i) detection[2 + i] = problem.boxes[int64_t{4} * box + i];
  outputs.indices[position] = box;
}

}  // namespace gf::multiclass_nms
