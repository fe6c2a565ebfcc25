// Written by `python -m graphferry.custom_ops` from the ops' declarations.
// clang-format off
#pragma once

#include "graphferry/registration.h"

namespace gf::declared {

template <class T>  // float or double
struct KeepAbove {
  static constexpr const char *kDomain = "com.example", *kName = "KeepAbove";
  static constexpr InputType kInputs[] = {{kElementType<T>}, {kElementType<int64_t>, abi::kHostMemory}};
  static constexpr int kOutputs[] = {kElementType<T>, kElementType<int32_t>};

  float floor;
  int32_t step;
  bool strict;
  std::string mode;
  std::vector<int64_t> skip;
  std::vector<float> gains;
  int32_t rows = Axis::kUndecided;
  int32_t columns = Axis::kUndecided;
  const T* x;  // [rows, columns]
  const int64_t* limit;  // [1] on the host
  T* kept;  // [found]
  int32_t* counts;  // [rows * 2 + 1]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
    node_.read("floor", floor);
    node_.read("step", step);
    node_.read("strict", strict);
    node_.read("mode", mode);
    node_.read("skip", skip);
    node_.read("gains", gains);
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "x [rows, columns], limit [1]", {
        {"x", {&rows, &columns}},
        {"limit", {1}},
    });
    x = call_.input<T>(0);
    limit = call_.input<int64_t>(1);
  }
  void prepare() {}
  void allocate_outputs(Call& call_, int64_t found) {
    kept = call_.output<T>(0, "kept", {found});
    counts = call_.output<int32_t>(1, "counts", {int64_t{rows} * 2 + 1});
  }
};

struct Echo {
  static constexpr const char *kDomain = "com.example", *kName = "Echo";
  static constexpr InputType kInputs[] = {{kElementType<std::string>}, {kElementType<bool>}, {kElementType<uint8_t>}, {kElementType<int8_t>}};
  static constexpr int kOutputs[] = {kElementType<std::string>, kElementType<uint64_t>};

  int32_t count = Axis::kUndecided;
  Strings words;  // [count]
  const bool* mask;  // [count]
  const uint8_t* bytes;  // []
  const int8_t* signs;  // [count]
  StringOutput echoes;  // [count]
  uint64_t* lengths;  // [count]

  void read_attributes([[maybe_unused]] const Attributes& node_) {
  }
  void read_inputs(const Call& call_) {
    read_sizes(call_, "words [count], mask [count], bytes [], signs [count]", {
        {"words", {&count}},
        {"mask", {&count}},
        {"bytes", {}},
        {"signs", {&count}},
    });
    words = call_.input_strings(0);
    mask = call_.input<bool>(1);
    bytes = call_.input<uint8_t>(2);
    signs = call_.input<int8_t>(3);
  }
  void prepare() {}
  void allocate_outputs(Call& call_) {
    echoes = call_.output_strings(0, "echoes", {count});
    lengths = call_.output<uint64_t>(1, "lengths", {count});
  }
};

}  // namespace gf::declared
