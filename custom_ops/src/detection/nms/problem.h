// Greedy suppression for a batch, as the CPU and the CUDA kernel both see it.
//
// A row is the scores of one class in one image. Its survivors are the candidates that no better
// survivor overlaps too much. An image reports its best survivors.
#pragma once

#include "detection/nms/boxes.h"
#include "detection/nms/polygons.h"
#include "detection/ranking/rows.h"

namespace gf::nms {

// In double, so that every device rounds to the same float: the last bit can decide an order.
GF_HOST_DEVICE float exact_exp(float x) { return static_cast<float>(exp(double{x})); }

struct Problem {
  ScoreRows rows;
  const float* boxes;  // [images, rows.size, coordinates], unless there are image_starts
  int32_t images, coordinates;
  int32_t max_detections;  // of an image; at most classes * rows.limit
  float overlap_threshold, eta, margin;
  const int32_t* image_starts = nullptr;  // with these, boxes are [regions, classes, coordinates]
  int32_t max_of_row = INT32_MAX;         // survivors

  GF_HOST_DEVICE bool has_polygons() const { return coordinates > 4; }

  GF_HOST_DEVICE bool limits_detections() const { return max_detections < rows.classes * rows.limit; }

  // Paddle lists a class's regions as they came, but shared boxes best first.
  GF_HOST_DEVICE bool reports_in_given_order() const { return image_starts != nullptr; }

  // The overlap threshold that holds after one more box of a row has survived.
  GF_HOST_DEVICE float tighten(float threshold) const {
    return eta < 1 && threshold > 0.5f ? threshold * eta : threshold;
  }

  // Counts through the whole batch.
  GF_HOST_DEVICE int32_t box_index(int32_t row, SortKey key) const {
    const int32_t image = row / rows.classes, column = rows.column(row, key);
    if (!image_starts) return image * rows.size + column;
    return (image_starts[image] + column) * rows.classes + row % rows.classes;
  }

  template <class Figure>
  GF_HOST_DEVICE Figure figure(int32_t row, SortKey key) const {
    return Figure::load(boxes + int64_t{coordinates} * box_index(row, key), coordinates, margin);
  }

  // An overlap of NaN suppresses.
  template <class Figure>
  GF_HOST_DEVICE bool suppresses(const Figure& survivor, const Figure& candidate, float threshold) const {
    return !(overlap(survivor, candidate, margin) <= threshold);
  }
};

// The outputs that every kind of NMS has.
struct Detections {
  float* table;      // [found, 2 + coordinates]: label, score, box
  int32_t* indices;  // [found, 1]
  int32_t* counts;   // [images]

  GF_HOST_DEVICE void write(int32_t position, const Problem& problem, int32_t row, SortKey key,
                            float score) const {
    const int32_t box = problem.box_index(row, key), coordinates = problem.coordinates;
    float* line = table + position * (2 + coordinates);
    line[0] = static_cast<float>(row % problem.rows.classes);
    line[1] = score;
    for (int32_t i = 0; i < coordinates; ++i) line[2 + i] = problem.boxes[box * coordinates + i];
    indices[position] = box;
  }
};

// The problem of an op with Paddle's attributes, for scores of shape [images, classes, box_count].
template <class Op>
Problem problem_of(const Op& op, const float* scores, int32_t box_count, int32_t coordinates) {
  Problem problem{};
  const int32_t classes = op.classes > 0 ? op.classes : 1, size = op.classes > 0 ? box_count : 0;
  problem.rows = {scores,  op.images * classes, size, op.score_threshold, capped(size, op.nms_top_k),
                  classes, op.background_label};
  problem.boxes = op.boxes;
  problem.images = op.images;
  problem.coordinates = coordinates;
  problem.max_detections = capped(classes * problem.rows.limit, op.keep_top_k);
  problem.margin = op.normalized ? 0 : 1;
  return problem;
}

template <class Op, class Call>
Detections allocate_detections(Op& op, Call& call, int64_t found) {
  op.allocate_outputs(call, found);
  return {op.detections, op.indices, op.counts};
}

}  // namespace gf::nms
