// Joins, splits, pads and shuffles the channels of blocked tensors, wherever their blocks begin.
#include "tuned/common/blocked.h"

namespace gf::tuned {

// Inputs: up to four tensors that differ only in their channels. The attribute `picks` has, for each channel
// of the result, its place among those of all the inputs, or -1 for a channel of zeros.
struct PickChannels : TunedOp {
  static constexpr const char* kName = "PickChannels";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>};

  std::vector<int64_t> picks;
  Blocked inputs[std::size(kInputs)];

  void read_attributes(const Attributes& node) {
    read_block(node);
    node.read("picks", picks);
    if (picks.size() % block != 0) throw Refusal("picks must fill whole blocks");
  }

  void read_inputs(const Call& call) {
    Blocked& first = inputs[0];
    first.read(call, 0, "the first input", block);
    int64_t channels = first.channels;
    for (size_t i = 1; i < std::size(inputs); ++i) {
      inputs[i].read_if_used(call, i, "an input", block);
      if (!inputs[i].is_given) continue;
      input_of_shape(call, i, "an input", {first.images, inputs[i].channels, first.height, first.width});
      channels += inputs[i].channels;
    }
    for (int64_t pick : picks) {
      if (pick < -1 || pick >= channels) throw Refusal("the inputs have no channel " + std::to_string(pick));
    }
  }

  // The block that begins with this channel of all the inputs.
  const float* plane(int64_t image, int64_t channel) const {
    const Blocked* input = inputs;
    for (; channel >= input->channels; ++input) channel -= input->channels;
    return input->plane(image, channel);
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/pick_channels/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void PickChannels::run(CpuCall& call) { GF_RUN_TUNED(block, picking::run(*this, call)); }

const Registration<PickChannels> pick_channels_registration;

}  // namespace gf::tuned
