// Written by `python -m graphferry.custom_ops` from the ops' declarations.
// clang-format off
#pragma once

#include "graphferry/registration.h"

namespace gf::declared {

template <class T>  // float or double
struct Cholesky {
  static constexpr const char *kDomain = "graphferry", *kName = "Cholesky";
  static constexpr InputType kInputs[] = {{kElementType<T>}};
  static constexpr int kOutputs[] = {kElementType<T>};

  bool upper;
  int32_t matrices = Axis::kUndecided;
  int32_t order = Axis::kUndecided;
  const T* x;  // [matrices, order, order]
  T* factor;  // [matrices, order, order]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("upper", upper);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [matrices, order, order]", {
        {"x", {&matrices, &order, &order}},
    });
    x = call_.input<T>(0);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    factor = call_.declared_output<T>(0, "factor", {matrices, order, order});
  }
};

struct CombinedNms {
  static constexpr const char *kDomain = "graphferry", *kName = "CombinedNms";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}, {kElementType<int32_t>, abi::kHostMemory}, {kElementType<int32_t>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>, kElementType<float>, kElementType<int32_t>};

  int32_t images = Axis::kUndecided;
  int32_t box_count = Axis::kUndecided;
  int32_t variants = Axis::kUndecided;
  int32_t classes = Axis::kUndecided;
  const float* boxes;  // [images, box_count, variants, 4]
  const float* scores;  // [images, box_count, classes]
  const int32_t* class_limit;  // [1] on the host
  const int32_t* image_limit;  // [1] on the host
  const float* iou_threshold;  // [1] on the host
  const float* score_threshold;  // [1] on the host
  float* kept_boxes;  // [images, padded, 4]
  float* kept_scores;  // [images, padded]
  float* labels;  // [images, padded]
  int32_t* counts;  // [images]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "boxes [images, box_count, variants, 4], scores [images, box_count, classes], class_limit [1], image_limit [1], iou_threshold [1], score_threshold [1]", {
        {"boxes", {&images, &box_count, &variants, 4}},
        {"scores", {&images, &box_count, &classes}},
        {"class_limit", {1}},
        {"image_limit", {1}},
        {"iou_threshold", {1}},
        {"score_threshold", {1}},
    });
    boxes = call_.input<float>(0);
    scores = call_.input<float>(1);
    class_limit = call_.input<int32_t>(2);
    image_limit = call_.input<int32_t>(3);
    iou_threshold = call_.input<float>(4);
    score_threshold = call_.input<float>(5);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<CombinedNms, Call_>("allocate_outputs(call, padded)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t padded) {
    gf::Use<CombinedNms, Call_>::note();
    kept_boxes = call_.template declared_output<float>(0, "kept_boxes", {images, padded, 4});
    kept_scores = call_.template declared_output<float>(1, "kept_scores", {images, padded});
    labels = call_.template declared_output<float>(2, "labels", {images, padded});
    counts = call_.template declared_output<int32_t>(3, "counts", {images});
  }
};

struct CropAndResize {
  static constexpr const char *kDomain = "graphferry", *kName = "CropAndResize";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}, {kElementType<int32_t>}, {kElementType<int32_t>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<float>};

  bool nearest;
  int32_t images = Axis::kUndecided;
  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  int32_t channels = Axis::kUndecided;
  int32_t box_count = Axis::kUndecided;
  const float* x;  // [images, height, width, channels]
  const float* boxes;  // [box_count, 4]
  const int32_t* box_images;  // [box_count]
  const int32_t* size;  // [2] on the host
  const float* fill_value;  // [1] on the host
  float* y;  // [box_count, rows, columns, channels]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("nearest", nearest);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [images, height, width, channels], boxes [box_count, 4], box_images [box_count], size [2], fill_value [1]", {
        {"x", {&images, &height, &width, &channels}},
        {"boxes", {&box_count, 4}},
        {"box_images", {&box_count}},
        {"size", {2}},
        {"fill_value", {1}},
    });
    x = call_.input<float>(0);
    boxes = call_.input<float>(1);
    box_images = call_.input<int32_t>(2);
    size = call_.input<int32_t>(3);
    fill_value = call_.input<float>(4);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<CropAndResize, Call_>("allocate_outputs(call, rows, columns)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t rows, int64_t columns) {
    gf::Use<CropAndResize, Call_>::note();
    y = call_.template declared_output<float>(0, "y", {box_count, rows, columns, channels});
  }
};

struct CropLines {
  static constexpr const char *kDomain = "graphferry", *kName = "CropLines";
  static constexpr InputType kInputs[] = {{kElementType<uint8_t>}, {kElementType<float>}, {kElementType<bool>}, {kElementType<int64_t>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<float>};

  bool stretch;
  bool reverse_channels;
  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  int32_t line_count = Axis::kUndecided;
  const uint8_t* picture;  // [height, width, 3]
  const float* boxes;  // [line_count, 4, 2]
  const bool* upside_down;  // [line_count]
  const int64_t* size;  // [2] on the host
  const float* scale;  // [3] on the host
  const float* shift;  // [3] on the host
  float* lines;  // [line_count, 3, rows, columns]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("stretch", stretch);
    node_.read("reverse_channels", reverse_channels);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "picture [height, width, 3], boxes [line_count, 4, 2], upside_down [line_count], size [2], scale [3], shift [3]", {
        {"picture", {&height, &width, 3}},
        {"boxes", {&line_count, 4, 2}},
        {"upside_down", {&line_count}},
        {"size", {2}},
        {"scale", {3}},
        {"shift", {3}},
    });
    picture = call_.input<uint8_t>(0);
    boxes = call_.input<float>(1);
    upside_down = call_.input<bool>(2);
    size = call_.input<int64_t>(3);
    scale = call_.input<float>(4);
    shift = call_.input<float>(5);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<CropLines, Call_>("allocate_outputs(call, rows, columns)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t rows, int64_t columns) {
    gf::Use<CropLines, Call_>::note();
    lines = call_.template declared_output<float>(0, "lines", {line_count, 3, rows, columns});
  }
};

struct CtcBeamSearch {
  static constexpr const char *kDomain = "graphferry", *kName = "CtcBeamSearch";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<int32_t>}};
  static constexpr int kOutputs[] = {kElementType<int64_t>, kElementType<float>};

  int32_t beam_width;
  int32_t top_paths;
  int32_t steps = Axis::kUndecided;
  int32_t sequences = Axis::kUndecided;
  int32_t classes = Axis::kUndecided;
  const float* logits;  // [steps, sequences, classes]
  const int32_t* lengths;  // [sequences]
  int64_t* paths;  // [top_paths, sequences, steps]
  float* log_probabilities;  // [sequences, top_paths]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("beam_width", beam_width);
    node_.read("top_paths", top_paths);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "logits [steps, sequences, classes], lengths [sequences]", {
        {"logits", {&steps, &sequences, &classes}},
        {"lengths", {&sequences}},
    });
    logits = call_.input<float>(0);
    lengths = call_.input<int32_t>(1);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    paths = call_.declared_output<int64_t>(0, "paths", {top_paths, sequences, steps});
    log_probabilities = call_.declared_output<float>(1, "log_probabilities", {sequences, top_paths});
  }
};

struct DecodeUtf8 {
  static constexpr const char *kDomain = "graphferry", *kName = "DecodeUtf8";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}};
  static constexpr int kOutputs[] = {kElementType<int32_t>, kElementType<int64_t>, kElementType<int64_t>};

  int32_t count = Axis::kUndecided;
  Strings strings;  // [count]
  int32_t* codes;  // [total]
  int64_t* offsets;  // [total]
  int64_t* lengths;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "strings [count]", {
        {"strings", {&count}},
    });
    strings = call_.input_strings(0);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<DecodeUtf8, Call_>("allocate_outputs(call, total)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t total) {
    gf::Use<DecodeUtf8, Call_>::note();
    codes = call_.template declared_output<int32_t>(0, "codes", {total});
    offsets = call_.template declared_output<int64_t>(1, "offsets", {total});
    lengths = call_.template declared_output<int64_t>(2, "lengths", {count});
  }
};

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
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    attended = call_.declared_output<float>(0, "attended", {images, queries, int64_t{heads} * int64_t{channels}});
  }
};

struct DistributeFpnProposals {
  static constexpr const char *kDomain = "graphferry", *kName = "DistributeFpnProposals";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<int32_t>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<int32_t>, kElementType<int32_t>};

  int32_t min_level;
  int32_t max_level;
  int32_t refer_level;
  int32_t refer_scale;
  bool pixel_offset;
  int32_t regions = Axis::kUndecided;
  int32_t images = Axis::kUndecided;
  const float* boxes;  // [regions, 4]
  const int32_t* region_counts;  // [images] on the host
  float* sorted_boxes;  // [counted, 4]
  int32_t* positions;  // [counted, 1]
  int32_t* counts;  // [max_level - min_level + 1, images]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("min_level", min_level);
    node_.read("max_level", max_level);
    node_.read("refer_level", refer_level);
    node_.read("refer_scale", refer_scale);
    node_.read("pixel_offset", pixel_offset);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "boxes [regions, 4], region_counts [images]", {
        {"boxes", {&regions, 4}},
        {"region_counts", {&images}},
    });
    boxes = call_.input<float>(0);
    region_counts = call_.input<int32_t>(1);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<DistributeFpnProposals, Call_>("allocate_outputs(call, counted)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t counted) {
    gf::Use<DistributeFpnProposals, Call_>::note();
    sorted_boxes = call_.template declared_output<float>(0, "sorted_boxes", {counted, 4});
    positions = call_.template declared_output<int32_t>(1, "positions", {counted, 1});
    counts = call_.template declared_output<int32_t>(2, "counts", {int64_t{max_level} - int64_t{min_level} + 1, images});
  }
};

struct FindTextBoxes {
  static constexpr const char *kDomain = "graphferry", *kName = "FindTextBoxes";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<int64_t>}, {kElementType<float>}, {kElementType<float>}, {kElementType<float>}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>};

  int32_t max_candidates;
  bool dilate;
  bool score_outline;
  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  const float* probabilities;  // [height, width]
  const int64_t* picture_size;  // [2]
  const float* pixel_threshold;  // [1]
  const float* box_threshold;  // [1]
  const float* unclip_ratio;  // [1]
  float* boxes;  // [found, 4, 2]
  float* scores;  // [found]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("max_candidates", max_candidates);
    node_.read("dilate", dilate);
    node_.read("score_outline", score_outline);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "probabilities [height, width], picture_size [2], pixel_threshold [1], box_threshold [1], unclip_ratio [1]", {
        {"probabilities", {&height, &width}},
        {"picture_size", {2}},
        {"pixel_threshold", {1}},
        {"box_threshold", {1}},
        {"unclip_ratio", {1}},
    });
    probabilities = call_.input<float>(0);
    picture_size = call_.input<int64_t>(1);
    pixel_threshold = call_.input<float>(2);
    box_threshold = call_.input<float>(3);
    unclip_ratio = call_.input<float>(4);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<FindTextBoxes, Call_>("allocate_outputs(call, found)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t found) {
    gf::Use<FindTextBoxes, Call_>::note();
    boxes = call_.template declared_output<float>(0, "boxes", {found, 4, 2});
    scores = call_.template declared_output<float>(1, "scores", {found});
  }
};

template <class T>  // double or int64_t or uint64_t
struct FormatNumbers {
  static constexpr const char *kDomain = "graphferry", *kName = "FormatNumbers";
  static constexpr InputType kInputs[] = {{kElementType<T>}};
  static constexpr int kOutputs[] = {kElementType<std::string>};

  std::string flag;
  int32_t width;
  int32_t precision;
  std::string notation;
  int32_t count = Axis::kUndecided;
  const T* numbers;  // [count]
  StringOutput strings;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("flag", flag);
    node_.read("width", width);
    node_.read("precision", precision);
    node_.read("notation", notation);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "numbers [count]", {
        {"numbers", {&count}},
    });
    numbers = call_.input<T>(0);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    strings = call_.declared_output_strings(0, "strings", {count});
  }
};

struct GenerateProposals {
  static constexpr const char *kDomain = "graphferry", *kName = "GenerateProposals";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}, {kElementType<float>}, {kElementType<float>}, {kElementType<float>}, {kElementType<float>}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>, kElementType<int32_t>};

  int32_t pre_nms_top_n;
  int32_t post_nms_top_n;
  float nms_threshold;
  float nms_eta;
  float min_size;
  bool pixel_offset;
  int32_t images = Axis::kUndecided;
  int32_t kinds = Axis::kUndecided;
  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  int32_t delta_channels = Axis::kUndecided;
  int32_t anchor_count = Axis::kUndecided;
  const float* scores;  // [images, kinds, height, width]
  const float* deltas;  // [images, delta_channels, height, width]
  const float* image_shapes;  // [images, 2]
  const float* image_scales;  // [images]
  const float* anchors;  // [anchor_count, 4]
  const float* variances;  // [anchor_count, 4]
  float* proposals;  // [found, 4]
  float* proposal_scores;  // [found, 1]
  int32_t* counts;  // [images]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("pre_nms_top_n", pre_nms_top_n);
    node_.read("post_nms_top_n", post_nms_top_n);
    node_.read("nms_threshold", nms_threshold);
    node_.read("nms_eta", nms_eta);
    node_.read("min_size", min_size);
    node_.read("pixel_offset", pixel_offset);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "scores [images, kinds, height, width], deltas [images, delta_channels, height, width], image_shapes [images, 2], image_scales [images], anchors [anchor_count, 4], variances [anchor_count, 4]", {
        {"scores", {&images, &kinds, &height, &width}},
        {"deltas", {&images, &delta_channels, &height, &width}},
        {"image_shapes", {&images, 2}},
        {"image_scales", {&images}},
        {"anchors", {&anchor_count, 4}},
        {"variances", {&anchor_count, 4}},
    });
    scores = call_.input<float>(0);
    deltas = call_.input<float>(1);
    image_shapes = call_.input<float>(2);
    image_scales = call_.input<float>(3);
    anchors = call_.input<float>(4);
    variances = call_.input<float>(5);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<GenerateProposals, Call_>("allocate_outputs(call, found)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t found) {
    gf::Use<GenerateProposals, Call_>::note();
    proposals = call_.template declared_output<float>(0, "proposals", {found, 4});
    proposal_scores = call_.template declared_output<float>(1, "proposal_scores", {found, 1});
    counts = call_.template declared_output<int32_t>(2, "counts", {images});
  }
};

struct HashStrings {
  static constexpr const char *kDomain = "graphferry", *kName = "HashStrings";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<int64_t>}};
  static constexpr int kOutputs[] = {kElementType<uint64_t>};

  std::string method;
  int32_t count = Axis::kUndecided;
  Strings strings;  // [count]
  const int64_t* key;  // [2]
  uint64_t* hashes;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("method", method);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "strings [count], key [2]", {
        {"strings", {&count}},
        {"key", {2}},
    });
    strings = call_.input_strings(0);
    key = call_.input<int64_t>(1);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    hashes = call_.declared_output<uint64_t>(0, "hashes", {count});
  }
};

template <class T>  // float or double
struct Inverse {
  static constexpr const char *kDomain = "graphferry", *kName = "Inverse";
  static constexpr InputType kInputs[] = {{kElementType<T>}};
  static constexpr int kOutputs[] = {kElementType<T>};

  int32_t matrices = Axis::kUndecided;
  int32_t order = Axis::kUndecided;
  const T* x;  // [matrices, order, order]
  T* inverse;  // [matrices, order, order]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [matrices, order, order]", {
        {"x", {&matrices, &order, &order}},
    });
    x = call_.input<T>(0);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    inverse = call_.declared_output<T>(0, "inverse", {matrices, order, order});
  }
};

struct Lu {
  static constexpr const char *kDomain = "graphferry", *kName = "Lu";
  static constexpr InputType kInputs[] = {{kElementType<double>}};
  static constexpr int kOutputs[] = {kElementType<double>, kElementType<int32_t>, kElementType<int32_t>};

  int32_t matrices = Axis::kUndecided;
  int32_t rows = Axis::kUndecided;
  int32_t columns = Axis::kUndecided;
  const double* x;  // [matrices, rows, columns]
  double* factors;  // [matrices, rows, columns]
  int32_t* swaps;  // [matrices, rows]
  int32_t* permutation;  // [matrices, rows]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [matrices, rows, columns]", {
        {"x", {&matrices, &rows, &columns}},
    });
    x = call_.input<double>(0);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    factors = call_.declared_output<double>(0, "factors", {matrices, rows, columns});
    swaps = call_.declared_output<int32_t>(1, "swaps", {matrices, rows});
    permutation = call_.declared_output<int32_t>(2, "permutation", {matrices, rows});
  }
};

struct MatrixNms {
  static constexpr const char *kDomain = "graphferry", *kName = "MatrixNms";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<int32_t>, kElementType<int32_t>};

  float score_threshold;
  float post_threshold;
  int32_t nms_top_k;
  int32_t keep_top_k;
  bool use_gaussian;
  float gaussian_sigma;
  bool normalized;
  int32_t background_label;
  int32_t images = Axis::kUndecided;
  int32_t box_count = Axis::kUndecided;
  int32_t classes = Axis::kUndecided;
  const float* boxes;  // [images, box_count, 4]
  const float* scores;  // [images, classes, box_count]
  float* detections;  // [found, 6]
  int32_t* indices;  // [found, 1]
  int32_t* counts;  // [images]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("score_threshold", score_threshold);
    node_.read("post_threshold", post_threshold);
    node_.read("nms_top_k", nms_top_k);
    node_.read("keep_top_k", keep_top_k);
    node_.read("use_gaussian", use_gaussian);
    node_.read("gaussian_sigma", gaussian_sigma);
    node_.read("normalized", normalized);
    node_.read("background_label", background_label);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "boxes [images, box_count, 4], scores [images, classes, box_count]", {
        {"boxes", {&images, &box_count, 4}},
        {"scores", {&images, &classes, &box_count}},
    });
    boxes = call_.input<float>(0);
    scores = call_.input<float>(1);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<MatrixNms, Call_>("allocate_outputs(call, found)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t found) {
    gf::Use<MatrixNms, Call_>::note();
    detections = call_.template declared_output<float>(0, "detections", {found, 6});
    indices = call_.template declared_output<int32_t>(1, "indices", {found, 1});
    counts = call_.template declared_output<int32_t>(2, "counts", {images});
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
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<MulticlassNms, Call_>("allocate_outputs(call, found)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t found) {
    gf::Use<MulticlassNms, Call_>::note();
    detections = call_.template declared_output<float>(0, "detections", {found, 2 + int64_t{coordinates}});
    indices = call_.template declared_output<int32_t>(1, "indices", {found, 1});
    counts = call_.template declared_output<int32_t>(2, "counts", {images});
  }
};

struct PackStrings {
  static constexpr const char *kDomain = "graphferry", *kName = "PackStrings";
  static constexpr InputType kInputs[] = {{kElementType<uint8_t>}, {kElementType<int64_t>}, {kElementType<int64_t>}};
  static constexpr int kOutputs[] = {kElementType<std::string>};

  int32_t total = Axis::kUndecided;
  int32_t count = Axis::kUndecided;
  const uint8_t* bytes;  // [total]
  const int64_t* starts;  // [count]
  const int64_t* lengths;  // [count]
  StringOutput strings;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "bytes [total], starts [count], lengths [count]", {
        {"bytes", {&total}},
        {"starts", {&count}},
        {"lengths", {&count}},
    });
    bytes = call_.input<uint8_t>(0);
    starts = call_.input<int64_t>(1);
    lengths = call_.input<int64_t>(2);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    strings = call_.declared_output_strings(0, "strings", {count});
  }
};

template <class T>  // float or double or int64_t or uint64_t
struct ParseNumbers {
  static constexpr const char *kDomain = "graphferry", *kName = "ParseNumbers";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<T>}};
  static constexpr int kOutputs[] = {kElementType<T>};

  int32_t count = Axis::kUndecided;
  Strings strings;  // [count]
  const T* like;  // []
  T* numbers;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "strings [count], like []", {
        {"strings", {&count}},
        {"like", {}},
    });
    strings = call_.input_strings(0);
    like = call_.input<T>(1);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    numbers = call_.declared_output<T>(0, "numbers", {count});
  }
};

struct ProjectiveTransform {
  static constexpr const char *kDomain = "graphferry", *kName = "ProjectiveTransform";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}, {kElementType<int32_t>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<float>};

  bool nearest;
  int32_t border;
  int32_t images = Axis::kUndecided;
  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  int32_t channels = Axis::kUndecided;
  const float* x;  // [images, height, width, channels]
  const float* transforms;  // [images, 8]
  const int32_t* size;  // [2] on the host
  const float* fill_value;  // [1] on the host
  float* y;  // [images, rows, columns, channels]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("nearest", nearest);
    node_.read("border", border);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [images, height, width, channels], transforms [images, 8], size [2], fill_value [1]", {
        {"x", {&images, &height, &width, &channels}},
        {"transforms", {&images, 8}},
        {"size", {2}},
        {"fill_value", {1}},
    });
    x = call_.input<float>(0);
    transforms = call_.input<float>(1);
    size = call_.input<int32_t>(2);
    fill_value = call_.input<float>(3);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<ProjectiveTransform, Call_>("allocate_outputs(call, rows, columns)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t rows, int64_t columns) {
    gf::Use<ProjectiveTransform, Call_>::note();
    y = call_.template declared_output<float>(0, "y", {images, rows, columns, channels});
  }
};

struct Qr {
  static constexpr const char *kDomain = "graphferry", *kName = "Qr";
  static constexpr InputType kInputs[] = {{kElementType<double>}};
  static constexpr int kOutputs[] = {kElementType<double>, kElementType<double>};

  bool full;
  int32_t matrices = Axis::kUndecided;
  int32_t rows = Axis::kUndecided;
  int32_t columns = Axis::kUndecided;
  const double* x;  // [matrices, rows, columns]
  double* q;  // [matrices, rows, inner]
  double* r;  // [matrices, inner, columns]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("full", full);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [matrices, rows, columns]", {
        {"x", {&matrices, &rows, &columns}},
    });
    x = call_.input<double>(0);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<Qr, Call_>("allocate_outputs(call, inner)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t inner) {
    gf::Use<Qr, Call_>::note();
    q = call_.template declared_output<double>(0, "q", {matrices, rows, inner});
    r = call_.template declared_output<double>(1, "r", {matrices, inner, columns});
  }
};

struct ReadFeatures {
  static constexpr const char *kDomain = "graphferry", *kName = "ReadFeatures";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<std::string>}};
  static constexpr int kOutputs[] = {kElementType<int64_t>, kElementType<int64_t>, kElementType<std::string>, kElementType<float>, kElementType<int64_t>};

  std::vector<int64_t> kinds;
  int32_t dense;
  bool sequences;
  int32_t count = Axis::kUndecided;
  int32_t features = Axis::kUndecided;
  Strings records;  // [count]
  Strings keys;  // [features]
  int64_t* steps;  // [features, count]
  int64_t* lengths;  // [length_count]
  StringOutput strings;  // [string_count]
  float* floats;  // [float_count]
  int64_t* integers;  // [integer_count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("kinds", kinds);
    node_.read("dense", dense);
    node_.read("sequences", sequences);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "records [count], keys [features]", {
        {"records", {&count}},
        {"keys", {&features}},
    });
    records = call_.input_strings(0);
    keys = call_.input_strings(1);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<ReadFeatures, Call_>("allocate_outputs(call, length_count, string_count, float_count, integer_count)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t length_count, int64_t string_count, int64_t float_count, int64_t integer_count) {
    gf::Use<ReadFeatures, Call_>::note();
    steps = call_.template declared_output<int64_t>(0, "steps", {features, count});
    lengths = call_.template declared_output<int64_t>(1, "lengths", {length_count});
    strings = call_.declared_output_strings(2, "strings", {string_count});
    floats = call_.template declared_output<float>(3, "floats", {float_count});
    integers = call_.template declared_output<int64_t>(4, "integers", {integer_count});
  }
};

struct ReadFixedFeatures {
  static constexpr const char *kDomain = "graphferry", *kName = "ReadFixedFeatures";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<std::string>}};
  static constexpr int kOutputs[] = {kElementType<int64_t>, kElementType<std::string>, kElementType<float>, kElementType<int64_t>};

  std::vector<int64_t> kinds;
  std::vector<int64_t> sizes;
  int32_t count = Axis::kUndecided;
  int32_t features = Axis::kUndecided;
  Strings records;  // [count]
  Strings keys;  // [features]
  int64_t* lengths;  // [count, features]
  StringOutput strings;  // [count, string_width]
  float* floats;  // [count, float_width]
  int64_t* integers;  // [count, integer_width]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("kinds", kinds);
    node_.read("sizes", sizes);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "records [count], keys [features]", {
        {"records", {&count}},
        {"keys", {&features}},
    });
    records = call_.input_strings(0);
    keys = call_.input_strings(1);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<ReadFixedFeatures, Call_>("allocate_outputs(call, string_width, float_width, integer_width)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t string_width, int64_t float_width, int64_t integer_width) {
    gf::Use<ReadFixedFeatures, Call_>::note();
    lengths = call_.template declared_output<int64_t>(0, "lengths", {count, features});
    strings = call_.declared_output_strings(1, "strings", {count, string_width});
    floats = call_.template declared_output<float>(2, "floats", {count, float_width});
    integers = call_.template declared_output<int64_t>(3, "integers", {count, integer_width});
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
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<RegionNms, Call_>("allocate_outputs(call, found)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t found) {
    gf::Use<RegionNms, Call_>::note();
    detections = call_.template declared_output<float>(0, "detections", {found, 6});
    indices = call_.template declared_output<int32_t>(1, "indices", {found, 1});
    counts = call_.template declared_output<int32_t>(2, "counts", {images});
  }
};

struct ReplaceMatches {
  static constexpr const char *kDomain = "graphferry", *kName = "ReplaceMatches";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<int32_t>}, {kElementType<int32_t>}};
  static constexpr int kOutputs[] = {kElementType<std::string>};

  std::string rewrite;
  bool every;
  int32_t count = Axis::kUndecided;
  int32_t steps = Axis::kUndecided;
  int32_t bounds = Axis::kUndecided;
  Strings strings;  // [count]
  const int32_t* program;  // [steps, 3]
  const int32_t* ranges;  // [bounds]
  StringOutput replaced;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("rewrite", rewrite);
    node_.read("every", every);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "strings [count], program [steps, 3], ranges [bounds]", {
        {"strings", {&count}},
        {"program", {&steps, 3}},
        {"ranges", {&bounds}},
    });
    strings = call_.input_strings(0);
    program = call_.input<int32_t>(1);
    ranges = call_.input<int32_t>(2);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    replaced = call_.declared_output_strings(0, "replaced", {count});
  }
};

template <class T>  // uint8_t or float
struct ResizePicture {
  static constexpr const char *kDomain = "graphferry", *kName = "ResizePicture";
  static constexpr InputType kInputs[] = {{kElementType<T>}, {kElementType<int64_t>}, {kElementType<double>}};
  static constexpr int kOutputs[] = {kElementType<T>};

  std::string method;
  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  int32_t channels = Axis::kUndecided;
  const T* picture;  // [height, width, channels]
  const int64_t* size;  // [2]
  const double* scale;  // [2]
  T* resized;  // [rows, columns, channels]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("method", method);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "picture [height, width, channels], size [2], scale [2]", {
        {"picture", {&height, &width, &channels}},
        {"size", {2}},
        {"scale", {2}},
    });
    picture = call_.input<T>(0);
    size = call_.input<int64_t>(1);
    scale = call_.input<double>(2);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<ResizePicture, Call_>("allocate_outputs(call, rows, columns)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t rows, int64_t columns) {
    gf::Use<ResizePicture, Call_>::note();
    resized = call_.template declared_output<T>(0, "resized", {rows, columns, channels});
  }
};

struct SoftNms {
  static constexpr const char *kDomain = "graphferry", *kName = "SoftNms";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}, {kElementType<int32_t>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}, {kElementType<float>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<int32_t>, kElementType<float>, kElementType<int32_t>};

  int32_t box_count = Axis::kUndecided;
  const float* boxes;  // [box_count, 4]
  const float* scores;  // [box_count]
  const int32_t* limit;  // [1] on the host
  const float* iou_threshold;  // [1] on the host
  const float* score_threshold;  // [1] on the host
  const float* sigma;  // [1] on the host
  int32_t* indices;  // [padded]
  float* kept_scores;  // [padded]
  int32_t* count;  // [1]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "boxes [box_count, 4], scores [box_count], limit [1], iou_threshold [1], score_threshold [1], sigma [1]", {
        {"boxes", {&box_count, 4}},
        {"scores", {&box_count}},
        {"limit", {1}},
        {"iou_threshold", {1}},
        {"score_threshold", {1}},
        {"sigma", {1}},
    });
    boxes = call_.input<float>(0);
    scores = call_.input<float>(1);
    limit = call_.input<int32_t>(2);
    iou_threshold = call_.input<float>(3);
    score_threshold = call_.input<float>(4);
    sigma = call_.input<float>(5);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<SoftNms, Call_>("allocate_outputs(call, padded)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t padded) {
    gf::Use<SoftNms, Call_>::note();
    indices = call_.template declared_output<int32_t>(0, "indices", {padded});
    kept_scores = call_.template declared_output<float>(1, "kept_scores", {padded});
    count = call_.template declared_output<int32_t>(2, "count", {1});
  }
};

struct SplitAtMatches {
  static constexpr const char *kDomain = "graphferry", *kName = "SplitAtMatches";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<int32_t>}, {kElementType<int32_t>}};
  static constexpr int kOutputs[] = {kElementType<std::string>, kElementType<bool>, kElementType<int64_t>, kElementType<int64_t>, kElementType<int64_t>};

  int32_t count = Axis::kUndecided;
  int32_t steps = Axis::kUndecided;
  int32_t bounds = Axis::kUndecided;
  Strings strings;  // [count]
  const int32_t* program;  // [steps, 3]
  const int32_t* ranges;  // [bounds]
  StringOutput parts;  // [total]
  bool* is_match;  // [total]
  int64_t* starts;  // [total]
  int64_t* ends;  // [total]
  int64_t* part_counts;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "strings [count], program [steps, 3], ranges [bounds]", {
        {"strings", {&count}},
        {"program", {&steps, 3}},
        {"ranges", {&bounds}},
    });
    strings = call_.input_strings(0);
    program = call_.input<int32_t>(1);
    ranges = call_.input<int32_t>(2);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<SplitAtMatches, Call_>("allocate_outputs(call, total)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t total) {
    gf::Use<SplitAtMatches, Call_>::note();
    parts = call_.declared_output_strings(0, "parts", {total});
    is_match = call_.template declared_output<bool>(1, "is_match", {total});
    starts = call_.template declared_output<int64_t>(2, "starts", {total});
    ends = call_.template declared_output<int64_t>(3, "ends", {total});
    part_counts = call_.template declared_output<int64_t>(4, "part_counts", {count});
  }
};

struct SplitCsv {
  static constexpr const char *kDomain = "graphferry", *kName = "SplitCsv";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}};
  static constexpr int kOutputs[] = {kElementType<std::string>};

  int32_t columns;
  bool allow_more;
  std::string delimiter;
  bool quotes;
  int32_t count = Axis::kUndecided;
  Strings records;  // [count]
  StringOutput fields;  // [count, columns]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("columns", columns);
    node_.read("allow_more", allow_more);
    node_.read("delimiter", delimiter);
    node_.read("quotes", quotes);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "records [count]", {
        {"records", {&count}},
    });
    records = call_.input_strings(0);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    fields = call_.declared_output_strings(0, "fields", {count, columns});
  }
};

struct SplitStrings {
  static constexpr const char *kDomain = "graphferry", *kName = "SplitStrings";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<std::string>}};
  static constexpr int kOutputs[] = {kElementType<std::string>, kElementType<int64_t>};

  bool at_any_byte;
  bool skip_empty;
  int32_t max_splits;
  int32_t count = Axis::kUndecided;
  Strings strings;  // [count]
  Strings separator;  // []
  StringOutput tokens;  // [total]
  int64_t* token_counts;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("at_any_byte", at_any_byte);
    node_.read("skip_empty", skip_empty);
    node_.read("max_splits", max_splits);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "strings [count], separator []", {
        {"strings", {&count}},
        {"separator", {}},
    });
    strings = call_.input_strings(0);
    separator = call_.input_strings(1);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<SplitStrings, Call_>("allocate_outputs(call, total)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t total) {
    gf::Use<SplitStrings, Call_>::note();
    tokens = call_.declared_output_strings(0, "tokens", {total});
    token_counts = call_.template declared_output<int64_t>(1, "token_counts", {count});
  }
};

struct SplitUnigrams {
  static constexpr const char *kDomain = "graphferry", *kName = "SplitUnigrams";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<int32_t>}, {kElementType<float>}, {kElementType<int32_t>}, {kElementType<uint8_t>}};
  static constexpr int kOutputs[] = {kElementType<int32_t>, kElementType<int64_t>};

  bool add_space;
  bool merge_spaces;
  bool escape_spaces;
  int32_t unknown_id;
  float unknown_score;
  int32_t count = Axis::kUndecided;
  int32_t piece_units = Axis::kUndecided;
  int32_t vocabulary_size = Axis::kUndecided;
  int32_t rule_units = Axis::kUndecided;
  int32_t replacement_bytes = Axis::kUndecided;
  Strings texts;  // [count]
  const int32_t* pieces;  // [piece_units]
  const float* scores;  // [vocabulary_size]
  const int32_t* rules;  // [rule_units]
  const uint8_t* replacements;  // [replacement_bytes]
  int32_t* ids;  // [total]
  int64_t* piece_counts;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("add_space", add_space);
    node_.read("merge_spaces", merge_spaces);
    node_.read("escape_spaces", escape_spaces);
    node_.read("unknown_id", unknown_id);
    node_.read("unknown_score", unknown_score);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "texts [count], pieces [piece_units], scores [vocabulary_size], rules [rule_units], replacements [replacement_bytes]", {
        {"texts", {&count}},
        {"pieces", {&piece_units}},
        {"scores", {&vocabulary_size}},
        {"rules", {&rule_units}},
        {"replacements", {&replacement_bytes}},
    });
    texts = call_.input_strings(0);
    pieces = call_.input<int32_t>(1);
    scores = call_.input<float>(2);
    rules = call_.input<int32_t>(3);
    replacements = call_.input<uint8_t>(4);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<SplitUnigrams, Call_>("allocate_outputs(call, total)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t total) {
    gf::Use<SplitUnigrams, Call_>::note();
    ids = call_.template declared_output<int32_t>(0, "ids", {total});
    piece_counts = call_.template declared_output<int64_t>(1, "piece_counts", {count});
  }
};

struct Svd {
  static constexpr const char *kDomain = "graphferry", *kName = "Svd";
  static constexpr InputType kInputs[] = {{kElementType<double>}};
  static constexpr int kOutputs[] = {kElementType<double>, kElementType<double>};

  int32_t matrices = Axis::kUndecided;
  int32_t rows = Axis::kUndecided;
  int32_t columns = Axis::kUndecided;
  const double* x;  // [matrices, rows, columns]
  double* values;  // [matrices, rows]
  double* vectors;  // [matrices, rows, rows]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [matrices, rows, columns]", {
        {"x", {&matrices, &rows, &columns}},
    });
    x = call_.input<double>(0);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    values = call_.declared_output<double>(0, "values", {matrices, rows});
    vectors = call_.declared_output<double>(1, "vectors", {matrices, rows, rows});
  }
};

template <class T>  // float or double
struct TriangularSolve {
  static constexpr const char *kDomain = "graphferry", *kName = "TriangularSolve";
  static constexpr InputType kInputs[] = {{kElementType<T>}, {kElementType<T>}};
  static constexpr int kOutputs[] = {kElementType<T>};

  bool upper;
  bool unitriangular;
  int32_t matrices = Axis::kUndecided;
  int32_t order = Axis::kUndecided;
  int32_t columns = Axis::kUndecided;
  const T* a;  // [matrices, order, order]
  const T* b;  // [matrices, order, columns]
  T* solution;  // [matrices, order, columns]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("upper", upper);
    node_.read("unitriangular", unitriangular);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "a [matrices, order, order], b [matrices, order, columns]", {
        {"a", {&matrices, &order, &order}},
        {"b", {&matrices, &order, &columns}},
    });
    a = call_.input<T>(0);
    b = call_.input<T>(1);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    solution = call_.declared_output<T>(0, "solution", {matrices, order, columns});
  }
};

struct UnpackStrings {
  static constexpr const char *kDomain = "graphferry", *kName = "UnpackStrings";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}};
  static constexpr int kOutputs[] = {kElementType<uint8_t>, kElementType<int64_t>};

  int32_t count = Axis::kUndecided;
  Strings strings;  // [count]
  uint8_t* bytes;  // [total]
  int64_t* lengths;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "strings [count]", {
        {"strings", {&count}},
    });
    strings = call_.input_strings(0);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<UnpackStrings, Call_>("allocate_outputs(call, total)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t total) {
    gf::Use<UnpackStrings, Call_>::note();
    bytes = call_.template declared_output<uint8_t>(0, "bytes", {total});
    lengths = call_.template declared_output<int64_t>(1, "lengths", {count});
  }
};

struct ViterbiDecode {
  static constexpr const char *kDomain = "graphferry", *kName = "ViterbiDecode";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<float>}, {kElementType<int64_t>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<int64_t>};

  bool include_bos_eos_tag;
  int32_t sequences = Axis::kUndecided;
  int32_t steps = Axis::kUndecided;
  int32_t tags = Axis::kUndecided;
  const float* potentials;  // [sequences, steps, tags]
  const float* transitions;  // [tags, tags]
  const int64_t* lengths;  // [sequences] on the host
  float* scores;  // [sequences]
  int64_t* paths;  // [sequences, longest_length]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("include_bos_eos_tag", include_bos_eos_tag);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "potentials [sequences, steps, tags], transitions [tags, tags], lengths [sequences]", {
        {"potentials", {&sequences, &steps, &tags}},
        {"transitions", {&tags, &tags}},
        {"lengths", {&sequences}},
    });
    potentials = call_.input<float>(0);
    transitions = call_.input<float>(1);
    lengths = call_.input<int64_t>(2);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<ViterbiDecode, Call_>("allocate_outputs(call, longest_length)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t longest_length) {
    gf::Use<ViterbiDecode, Call_>::note();
    scores = call_.template declared_output<float>(0, "scores", {sequences});
    paths = call_.template declared_output<int64_t>(1, "paths", {sequences, longest_length});
  }
};

template <class T>  // uint8_t or float
struct WarpPicture {
  static constexpr const char *kDomain = "graphferry", *kName = "WarpPicture";
  static constexpr InputType kInputs[] = {{kElementType<T>}, {kElementType<double>}, {kElementType<int64_t>}};
  static constexpr int kOutputs[] = {kElementType<T>};

  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  int32_t channels = Axis::kUndecided;
  const T* picture;  // [height, width, channels]
  const double* transform;  // [2, 3]
  const int64_t* size;  // [2]
  T* warped;  // [rows, columns, channels]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "picture [height, width, channels], transform [2, 3], size [2]", {
        {"picture", {&height, &width, &channels}},
        {"transform", {2, 3}},
        {"size", {2}},
    });
    picture = call_.input<T>(0);
    transform = call_.input<double>(1);
    size = call_.input<int64_t>(2);
  }
  void prepare() {}
  template <class Call_>
  void before_run(Call_&) { gf::require_allocation<WarpPicture, Call_>("allocate_outputs(call, rows, columns)"); }
  template <class Call_>
  void allocate_outputs(Call_& call_, int64_t rows, int64_t columns) {
    gf::Use<WarpPicture, Call_>::note();
    warped = call_.template declared_output<T>(0, "warped", {rows, columns, channels});
  }
};

struct YoloBox {
  static constexpr const char *kDomain = "graphferry", *kName = "YoloBox";
  static constexpr InputType kInputs[] = {{kElementType<float>}, {kElementType<int32_t>}, {kElementType<float>}};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>};

  int32_t class_num;
  float conf_threshold;
  int32_t downsample_ratio;
  bool clip_bbox;
  float scale_x_y;
  bool iou_aware;
  float iou_aware_factor;
  int32_t images = Axis::kUndecided;
  int32_t channels = Axis::kUndecided;
  int32_t height = Axis::kUndecided;
  int32_t width = Axis::kUndecided;
  int32_t anchor_count = Axis::kUndecided;
  const float* x;  // [images, channels, height, width]
  const int32_t* image_sizes;  // [images, 2]
  const float* anchors;  // [anchor_count, 2]
  float* boxes;  // [images, anchor_count * height * width, 4]
  float* scores;  // [images, anchor_count * height * width, class_num]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("class_num", class_num);
    node_.read("conf_threshold", conf_threshold);
    node_.read("downsample_ratio", downsample_ratio);
    node_.read("clip_bbox", clip_bbox);
    node_.read("scale_x_y", scale_x_y);
    node_.read("iou_aware", iou_aware);
    node_.read("iou_aware_factor", iou_aware_factor);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [images, channels, height, width], image_sizes [images, 2], anchors [anchor_count, 2]", {
        {"x", {&images, &channels, &height, &width}},
        {"image_sizes", {&images, 2}},
        {"anchors", {&anchor_count, 2}},
    });
    x = call_.input<float>(0);
    image_sizes = call_.input<int32_t>(1);
    anchors = call_.input<float>(2);
  }
  void prepare() {}
  void before_run(Call& call_) { allocate_outputs(call_); }
  void allocate_outputs(Call& call_) {
    boxes = call_.declared_output<float>(0, "boxes", {images, int64_t{anchor_count} * int64_t{height} * int64_t{width}, 4});
    scores = call_.declared_output<float>(1, "scores", {images, int64_t{anchor_count} * int64_t{height} * int64_t{width}, class_num});
  }
};

}  // namespace gf::declared
