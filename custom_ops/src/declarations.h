// Written by `python -m graphferry.custom_ops` from the ops' declarations.
// clang-format off
#pragma once

#include "graphferry/registration.h"

namespace gf::declared {

struct DeformableAttention {
  static constexpr const char *kDomain = "graphferry", *kName = "DeformableAttention";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<int64_t>, abi::kHostMemory}, {kElementType<float>}, {kElementType<float>}};
  static constexpr int kOutputs[] = {kElementType<float>};

  int32_t images = Axis::kUndecided;
  int32_t pixels = Axis::kUndecided;
  int32_t heads = Axis::kUndecided;
  int32_t channels = Axis::kUndecided;
  int32_t levels = Axis::kUndecided;
  int32_t queries = Axis::kUndecided;
  int32_t points = Axis::kUndecided;
  const float* value;  // [images, pixels, heads, channels]
  const int64_t* level_shapes;  // [levels, 2] on the host
  const float* locations;  // [images, queries, heads, levels, points, 2]
  const float* weights;  // [images, queries, heads, levels, points]
  float* attended;  // [images, queries, heads * channels]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "value [images, pixels, heads, channels], level_shapes [levels, 2], locations [images, queries, heads, levels, points, 2], weights [images, queries, heads, levels, points]", {
        {"value", {&images, &pixels, &heads, &channels}},
        {"level_shapes", {&levels, 2}},
        {"locations", {&images, &queries, &heads, &levels, &points, 2}},
        {"weights", {&images, &queries, &heads, &levels, &points}},
    });
    value = call_.input<float>(0);
    level_shapes = call_.input<int64_t>(1);
    locations = call_.input<float>(2);
    weights = call_.input<float>(3);
  }
  void prepare() {}
  void allocate_outputs(Call& call_) {
    attended = call_.output<float>(0, "attended", {images, queries, int64_t{heads} * int64_t{channels}});
  }
};

struct MulticlassNms {
  static constexpr const char *kDomain = "graphferry", *kName = "MulticlassNms";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<int32_t>, kElementType<int32_t>};

  float score_threshold;
  int32_t nms_top_k;
  int32_t keep_top_k;
  float nms_threshold;
  float nms_eta;
  bool normalized;
  int32_t background_label;
  int32_t images = Axis::kUndecided;
  int32_t box_count = Axis::kUndecided;
  int32_t coordinates = Axis::kUndecided;
  int32_t classes = Axis::kUndecided;
  const float* boxes;  // [images, box_count, coordinates]
  const float* scores;  // [images, classes, box_count]
  float* detections;  // [found, 2 + coordinates]
  int32_t* indices;  // [found, 1]
  int32_t* counts;  // [images]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("score_threshold", score_threshold);
    node_.read("nms_top_k", nms_top_k);
    node_.read("keep_top_k", keep_top_k);
    node_.read("nms_threshold", nms_threshold);
    node_.read("nms_eta", nms_eta);
    node_.read("normalized", normalized);
    node_.read("background_label", background_label);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "boxes [images, box_count, coordinates], scores [images, classes, box_count]", {
        {"boxes", {&images, &box_count, &coordinates}},
        {"scores", {&images, &classes, &box_count}},
    });
    boxes = call_.input<float>(0);
    scores = call_.input<float>(1);
  }
  void prepare() {}
  void allocate_outputs(Call& call_, int64_t found) {
    detections = call_.output<float>(0, "detections", {found, 2 + int64_t{coordinates}});
    indices = call_.output<int32_t>(1, "indices", {found, 1});
    counts = call_.output<int32_t>(2, "counts", {images});
  }
};

struct RegionNms {
  static constexpr const char *kDomain = "graphferry", *kName = "RegionNms";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}, {kElementType<int32_t>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<int32_t>, kElementType<int32_t>};

  float score_threshold;
  int32_t nms_top_k;
  int32_t keep_top_k;
  float nms_threshold;
  float nms_eta;
  bool normalized;
  int32_t background_label;
  int32_t regions = Axis::kUndecided;
  int32_t classes = Axis::kUndecided;
  int32_t images = Axis::kUndecided;
  const float* boxes;  // [regions, classes, 4]
  const float* scores;  // [regions, classes]
  const int32_t* region_counts;  // [images] on the host
  float* detections;  // [found, 6]
  int32_t* indices;  // [found, 1]
  int32_t* counts;  // [images]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("score_threshold", score_threshold);
    node_.read("nms_top_k", nms_top_k);
    node_.read("keep_top_k", keep_top_k);
    node_.read("nms_threshold", nms_threshold);
    node_.read("nms_eta", nms_eta);
    node_.read("normalized", normalized);
    node_.read("background_label", background_label);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "boxes [regions, classes, 4], scores [regions, classes], region_counts [images]", {
        {"boxes", {&regions, &classes, 4}},
        {"scores", {&regions, &classes}},
        {"region_counts", {&images}},
    });
    boxes = call_.input<float>(0);
    scores = call_.input<float>(1);
    region_counts = call_.input<int32_t>(2);
  }
  void prepare() {}
  void allocate_outputs(Call& call_, int64_t found) {
    detections = call_.output<float>(0, "detections", {found, 6});
    indices = call_.output<int32_t>(1, "indices", {found, 1});
    counts = call_.output<int32_t>(2, "counts", {images});
  }
};

}  // namespace gf::declared
