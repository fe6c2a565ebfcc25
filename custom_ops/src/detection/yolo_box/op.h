// Turns the output of a YOLO head into boxes and class scores. A plane is one anchor of one image.
#pragma once

#include "declarations.h"

namespace gf::yolo_box {

GF_HOST_DEVICE float sigmoid(float x) { return 1 / (1 + expf(-x)); }

struct YoloBox : declared::YoloBox {
  void prepare() const {
    require(class_num > 0 && downsample_ratio > 0, "class_num and downsample_ratio must be positive");
    require(channels == anchor_count * (int64_t{class_num} + 5 + iou_aware),
            "x must have 5 + class_num channels for each anchor, and one more with iou_aware");
  }

  GF_HOST_DEVICE int32_t cells() const { return height * width; }

  // A plane's channels are x, y, width, height, objectness and the classes.
  GF_HOST_DEVICE const float* channel(int32_t plane, int32_t number) const {
    const int32_t first = (iou_aware ? anchor_count : 0) + plane % anchor_count * (5 + class_num);
    return x + (plane / anchor_count * channels + first + number) * cells();
  }

  GF_HOST_DEVICE float confidence(int32_t plane, int32_t cell) const {
    const float objectness = sigmoid(channel(plane, 4)[cell]);
    if (!iou_aware) return objectness;
    const float iou = sigmoid(x[(plane / anchor_count * channels + plane % anchor_count) * cells() + cell]);
    return powf(objectness, 1 - iou_aware_factor) * powf(iou, iou_aware_factor);
  }

  // Such a cell's box and scores are zeros.
  GF_HOST_DEVICE bool is_doubtful(float confidence) const { return confidence < conf_threshold; }

  GF_HOST_DEVICE void write_box(int32_t plane, int32_t cell, float confidence) const {
    float* box = boxes + 4 * (plane * cells() + cell);
    for (int axis = 0; axis < 2; ++axis) {
      box[axis] = box[2 + axis] = 0;
      if (is_doubtful(confidence)) continue;
      const float grid = axis ? height : width, place = axis ? cell / width : cell % width;
      const float size = image_sizes[plane / anchor_count * 2 + 1 - axis];
      const float offset = sigmoid(channel(plane, axis)[cell]) * scale_x_y;
      const float centre = (place + offset - 0.5f * (scale_x_y - 1)) * size / grid;
      const float anchor = anchors[plane % anchor_count * 2 + axis];
      const float half = expf(channel(plane, 2 + axis)[cell]) * anchor * size / (downsample_ratio * grid) / 2;
      const float low = centre - half, high = centre + half;
      box[axis] = !clip_bbox || low > 0 ? low : 0;
      box[2 + axis] = !clip_bbox || high < size - 1 ? high : size - 1;
    }
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::yolo_box
