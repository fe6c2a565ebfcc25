// Layer normalization along the last axis.
#include "tuned/common/op.h"

namespace gf::tuned {

// Inputs: x [..., width]; scale [width]; shift [width].
struct LayerNorm : TunedOp {
  static constexpr const char* kName = "LayerNorm";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>};

  float epsilon;
  Shape shape;
  const float *x, *scale, *shift;

  void read_attributes(const Attributes& node) {
    read_block(node);
    node.read("epsilon", epsilon);
  }

  void read_inputs(const Call& call) {
    shape = call.input_shape(0);
    require_small_input("x", shape);
    if (shape.empty() || shape.back() == 0) throw Refusal("x " + to_string(shape) + " has nothing in a row");
    x = call.input<float>(0);
    scale = input_of_shape(call, 1, "scale", {shape.back()});
    shift = input_of_shape(call, 2, "shift", {shape.back()});
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/layer_norm/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void LayerNorm::run(CpuCall& call) { GF_RUN_TUNED(block, layer_norm::run(*this, call)); }

const Registration<LayerNorm> layer_norm_registration;

}  // namespace gf::tuned
