// A convolution with filters of 1 x 1, on blocked tensors: y = ending(filters (x * gate) + bias + addend).
#include "tuned/common/ending.h"

namespace gf::tuned {

// Inputs: x; filters [C / block, depth, block]; bias; affine; gate [N, channels of x, 1, 1]; addend, like y.
// The last three may be unused. `depth` counts the real channels of x: the rest of its last block is never
// read.
struct Pointwise : TunedOp {
  static constexpr const char* kName = "Pointwise";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats, kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>};

  Ending ending;
  Blocked x, gate, addend;
  const float* filters;
  int64_t images, depth, channels;

  void read_attributes(const Attributes& node) {
    read_block(node);
    ending.read_attributes(node);
  }

  void read_inputs(const Call& call) {
    x.read(call, 0, "x", block);
    const Shape shape = shape_of_rank(call, 1, "filters", 3);
    channels = shape[0] * block;
    depth = shape[1];
    filters = input_of_shape(call, 1, "filters", {shape[0], depth, block});
    if (depth == 0 || round_up(depth, block) != x.channels) {
      throw Refusal("filters of depth " + std::to_string(depth) + " do not suit x " + to_string(x.shape()));
    }
    ending.read_inputs(call, 2, channels);
    gate.read_if_used(call, 4, "gate", block);
    if (gate.is_given) input_of_shape(call, 4, "gate", {gate.images, x.channels, 1, 1});
    images = broadcast(x.images, gate.images);
    addend.read_if_used(call, 5, "addend", block);
    if (addend.is_given) input_of_shape(call, 5, "addend", {images, channels, x.height, x.width});
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/pointwise/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void Pointwise::run(CpuCall& call) { GF_RUN_TUNED(block, pointwise::run(*this, call)); }

const Registration<Pointwise> pointwise_registration;

}  // namespace gf::tuned
