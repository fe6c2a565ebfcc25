// activation(x * factor + addend), on blocked tensors. ONNX's own operators would broadcast the wrong axes of
// those.
#include "tuned/common/blocked.h"

namespace gf::tuned {

// `factor` and `addend` may be unused. All have the same channels, and broadcast along the other axes.
// `addend_scales` first repeats each row and column of the addend, as a feature pyramid does.
struct MultiplyAdd : TunedOp {
  static constexpr const char* kName = "MultiplyAdd";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>};

  Activation activation;
  Blocked x, factor, addend;
  int64_t rows_per_addend, columns_per_addend;
  int64_t images, height, width;

  void read_attributes(const Attributes& node) {
    read_block(node);
    activation.read(node);
    const auto scales = read_numbers(node, "addend_scales", 2, 1);
    rows_per_addend = scales[0];
    columns_per_addend = scales[1];
  }

  void read_inputs(const Call& call) {
    x.read(call, 0, "x", block);
    factor.read_if_used(call, 1, "factor", block);
    addend.read_if_used(call, 2, "addend", block);
    for (const Blocked* other : {&factor, &addend}) {
      if (!other->is_given || other->channels == x.channels) continue;
      throw Refusal("the channels of " + to_string(x.shape()) + " and " + to_string(other->shape()) +
                    " differ");
    }
    images = broadcast(broadcast(x.images, factor.images), addend.images);
    height = broadcast(broadcast(x.height, factor.height), addend.height * rows_per_addend);
    width = broadcast(broadcast(x.width, factor.width), addend.width * columns_per_addend);
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/multiply_add/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void MultiplyAdd::run(CpuCall& call) { GF_RUN_TUNED(block, arithmetic::run(*this, call)); }

const Registration<MultiplyAdd> multiply_add_registration;

}  // namespace gf::tuned
