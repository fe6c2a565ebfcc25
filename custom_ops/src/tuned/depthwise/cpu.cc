// A convolution that has one filter for each channel.
#include "tuned/common/ending.h"
#include "tuned/common/panels.h"
#include "tuned/common/window.h"

namespace gf::tuned {

// Inputs: x; filters [C, 1, height, width], which lie as a blocked tensor [1, C, height, width]; bias;
// affine. x and y are blocked, or [N, H, W, C] where an attribute says so.
struct Depthwise : TunedOp {
  static constexpr const char* kName = "Depthwise";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>};

  Window window;
  Ending ending;
  bool x_channels_last, y_channels_last;
  int64_t images, channels;
  const float *x, *filters;

  void read_attributes(const Attributes& node) {
    read_block(node);
    window.read(node);
    ending.read_attributes(node);
    node.read("x_channels_last", x_channels_last);
    node.read("y_channels_last", y_channels_last);
  }

  void read_inputs(const Call& call) {
    Shape shape = shape_of_rank(call, 0, "x", 4);
    if (x_channels_last) shape = {shape[0], shape[3], shape[1], shape[2]};
    images = shape[0];
    channels = shape[1];
    if (channels % block != 0) throw Refusal("x must have whole blocks of channels");
    const Shape taps = shape_of_rank(call, 1, "filters", 4);
    window.fit(taps[2], taps[3], shape[2], shape[3]);
    x = call.input<float>(0);
    filters = input_of_shape(call, 1, "filters", {channels, 1, taps[2], taps[3]});
    ending.read_inputs(call, 2, channels);
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/depthwise/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void Depthwise::run(CpuCall& call) { GF_RUN_TUNED(block, depthwise::run(*this, call)); }

const Registration<Depthwise> depthwise_registration;

}  // namespace gf::tuned
