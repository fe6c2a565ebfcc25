// Where a convolution's filter lies on its input.
#pragma once

#include "tuned/common/blocked.h"

namespace gf::tuned {

// One axis of it.
struct Sweep {
  int64_t stride, dilation, before, after;  // `before` and `after` are the padding
  int64_t taps, inputs, outputs;

  int64_t span() const { return (taps - 1) * dilation + 1; }

  // The input that the first tap of an output lies on. It is negative in the padding.
  int64_t start(int64_t output) const { return output * stride - before; }
};

struct Window {
  Sweep down, across;

  // These attributes mean what they do in ONNX, but SAME never crops.
  void read(const Attributes& node) {
    const auto strides = read_numbers(node, "strides", 2, 1),
               dilations = read_numbers(node, "dilations", 2, 1);
    const auto pads = read_numbers(node, "pads", 4, 0);
    down = {strides[0], dilations[0], pads[0], pads[2], 0, 0, 0};
    across = {strides[1], dilations[1], pads[1], pads[3], 0, 0, 0};
    std::string auto_pad;
    node.read("auto_pad", auto_pad);
    is_same_ = auto_pad != "NOTSET";
    is_lower_ = auto_pad == "SAME_LOWER";
    if (is_same_ && !is_lower_ && auto_pad != "SAME_UPPER")
      throw Refusal("auto_pad " + auto_pad + " is unknown");
  }

  void fit(int64_t filter_height, int64_t filter_width, int64_t height, int64_t width) {
    fit(down, filter_height, height);
    fit(across, filter_width, width);
  }

 private:
  void fit(Sweep& axis, int64_t taps, int64_t inputs) const {
    axis.taps = taps;
    axis.inputs = inputs;
    if (is_same_) {
      const int64_t reach = (divide_up(inputs, axis.stride) - 1) * axis.stride + axis.span();
      const int64_t padding = std::max<int64_t>(reach - inputs, 0);
      axis.before = (padding + is_lower_) / 2;
      axis.after = padding - axis.before;
    }
    const int64_t padded = axis.before + inputs + axis.after;
    if (taps == 0) throw Refusal("the filters are empty");
    if (padded < axis.span()) {
      throw Refusal("a filter that spans " + std::to_string(axis.span()) +
                    " does not fit in a padded size of " + std::to_string(padded));
    }
    axis.outputs = (padded - axis.span()) / axis.stride + 1;
  }

  bool is_same_, is_lower_;
};

}  // namespace gf::tuned
