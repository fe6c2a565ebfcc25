// A network's first convolution, which reads a few plain channels and writes blocked ones.
#include "tuned/common/ending.h"
#include "tuned/common/window.h"

namespace gf::tuned {

// Inputs: x [N, depth, H, W], or [N, H, W, depth] with `x_channels_last`; filters [C, depth, height, width],
// which lie as [C / block, depth, height, width, block]; bias; affine; x_affine [2, depth], which scales and
// shifts x unless it is unused. The filters must be finite, as they meet padding.
struct Stem : TunedOp {
  static constexpr const char* kName = "Stem";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>};

  Window window;
  Ending ending;
  bool x_channels_last;
  int64_t images, depth, channels;
  const float *x, *filters, *x_affine;

  void read_attributes(const Attributes& node) {
    read_block(node);
    window.read(node);
    ending.read_attributes(node);
    node.read("x_channels_last", x_channels_last);
  }

  void read_inputs(const Call& call) {
    Shape shape = shape_of_rank(call, 0, "x", 4);
    if (x_channels_last) shape = {shape[0], shape[3], shape[1], shape[2]};
    images = shape[0];
    depth = shape[1];
    const Shape taps = shape_of_rank(call, 1, "filters", 4);
    channels = taps[0];
    if (channels % block != 0) throw Refusal("the filters must fill whole blocks");
    if (depth == 0) throw Refusal("x has no channels");
    window.fit(taps[2], taps[3], shape[2], shape[3]);
    x = call.input<float>(0);
    filters = input_of_shape(call, 1, "filters", {channels, depth, taps[2], taps[3]});
    ending.read_inputs(call, 2, channels);
    x_affine = optional_affine(call, 4, "x_affine", depth);
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/stem/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void Stem::run(CpuCall& call) { GF_RUN_TUNED(block, stem::run(*this, call)); }

const Registration<Stem> stem_registration;

}  // namespace gf::tuned
