// Resizes the planes of a blocked tensor.
#include "tuned/common/blocked.h"

namespace gf::tuned {

// Inputs: x; int64 sizes [4], of which the last two count. If that is unused, the attribute `scales` has a
// whole number for the height and one for the width. The other attributes are those of ONNX's Resize, and the
// nearest pixel is found by rounding down.
struct Resize : TunedOp {
  static constexpr const char* kName = "Resize";
  static constexpr InputType kInputs[] = {kFloats, {kElementType<int64_t>}};
  static constexpr int kOutputs[] = {kElementType<float>};

  // The enums are in the order of their names in read_attributes.
  enum Mode { kNearest, kLinear };
  enum Coordinates { kAsymmetric, kAlignCorners, kHalfPixel, kPytorchHalfPixel };

  // An output lies between two inputs, and is `share` of the way to the second.
  struct Source {
    int64_t first, second;
    float share;
  };

  int mode, coordinates;
  std::vector<int64_t> scales;
  Blocked x;
  int64_t height, width;

  void read_attributes(const Attributes& node) {
    read_block(node);
    mode = read_choice(node, "mode", {"nearest", "linear"});
    coordinates = read_choice(node, "coordinate_transformation_mode",
                              {"asymmetric", "align_corners", "half_pixel", "pytorch_half_pixel"});
    scales = read_numbers(node, "scales", 2, 1);
  }

  void read_inputs(const Call& call) {
    x.read(call, 0, "x", block);
    height = x.height * scales[0];
    width = x.width * scales[1];
    if (is_unused(call.input_shape(1))) return;
    if (call.input_shape(1) != Shape{4}) throw Refusal("sizes must have 4 numbers");
    height = call.input<int64_t>(1)[2];
    width = call.input<int64_t>(1)[3];
    if (height < 0 || width < 0 || (height == 0) != (x.height == 0) || (width == 0) != (x.width == 0)) {
      throw Refusal("cannot resize " + to_string(x.shape()) + " to " + to_string({height, width}));
    }
  }

  std::vector<Source> sources(int64_t inputs, int64_t outputs) const {
    std::vector<Source> found(outputs);
    for (int64_t output = 0; output < outputs; ++output) {
      const float at = std::clamp(position(output, inputs, outputs), 0.f, inputs - 1.f);
      const int64_t first = std::min(static_cast<int64_t>(at), inputs - 1);
      found[output] = {first, std::min(first + 1, inputs - 1), at - first};
    }
    return found;
  }

  void run(CpuCall& call);

 private:
  static int read_choice(const Attributes& node, const char* name,
                         std::initializer_list<const char*> choices) {
    std::string given;
    node.read(name, given);
    const auto found = std::find(choices.begin(), choices.end(), given);
    if (found == choices.end()) throw Refusal(std::string(name) + " " + given + " is unknown");
    return found - choices.begin();
  }

  // In float32 and in onnxruntime's order, since that decides which pixel is the nearest.
  float position(float output, float inputs, float outputs) const {
    const float scale = outputs / inputs;
    if (scale == 1) return output;
    if (coordinates == kAsymmetric) return output / scale;
    if (outputs == 1 && coordinates != kHalfPixel) return 0;
    return coordinates == kAlignCorners ? output * (inputs - 1) / (outputs - 1)
                                        : (output + 0.5f) / scale - 0.5f;
  }
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/resize/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void Resize::run(CpuCall& call) { GF_RUN_TUNED(block, resize::run(*this, call)); }

const Registration<Resize> resize_registration;

}  // namespace gf::tuned
