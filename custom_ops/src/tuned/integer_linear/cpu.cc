// A product of `--precision int8`, whole: it rounds each row of x to 8 bits by that row's own peak,
// multiplies by int8 weights, and gives activation(sums * steps * peak + bias). It is for AVX2 alone: with
// AVX-512 comes VNNI, and onnxruntime's kernel for that is the faster.
#include "tuned/common/panels.h"

namespace gf::tuned {

struct IntegerLinear : TunedOp {
  static constexpr const char* kName = "IntegerLinear";
  static constexpr InputType kInputs[] = {
      kFloats, {kElementType<int8_t>}, {kElementType<int32_t>}, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>};
  static constexpr int64_t kWidth = 16;  // of a panel
  static constexpr int64_t kGroup = 4;   // terms that one instruction adds up

  Activation activation;
  int32_t columns;
  int32_t zero;  // the level that stands for 0. A row's peak gets 255.

  Shape shape;  // of y
  int64_t rows, depth;
  const float* x;          // [..., depth]
  const int8_t* weights;   // [panels, groups, kWidth, kGroup]. No pair of a group adds up to over 128.
  const int32_t* offsets;  // [panels * kWidth], like the next two: -zero times the sum of each column
  const float *steps, *bias;
  float* y;

  void read_attributes(const Attributes& node) {
    read_block(node);
    activation.read(node);
    node.read("columns", columns);
    node.read("zero", zero);
    require(block == 8, "block must be 8");
    require(columns > 0, "columns must be positive");
    require(zero > 0 && zero < 255, "zero must be from 1 to 254");
  }

  void read_inputs(const Call& call) {
    shape = call.input_shape(0);
    require(!shape.empty() && shape.back() > 0, "x must have a last axis that is not empty");
    require_small_input("x", shape);
    depth = shape.back();
    rows = element_count(shape) / depth;
    shape.back() = columns;
    const int64_t panels = divide_up(columns, kWidth);
    const Shape packed = {panels, divide_up(depth, kGroup), kWidth, kGroup}, row = {panels * kWidth};
    if (call.input_shape(1) != packed) throw Refusal("expected weights " + to_string(packed));
    if (call.input_shape(2) != row) throw Refusal("expected offsets " + to_string(row));
    x = call.input<float>(0);
    weights = call.input<int8_t>(1);
    offsets = call.input<int32_t>(2);
    steps = input_of_shape(call, 3, "steps", row);
    bias = input_of_shape(call, 4, "bias", row);
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/integer_linear/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void IntegerLinear::run(CpuCall& call) {
  y = call.output<float>(0, "y", shape);
#ifdef GF_TUNED
  if (rows > 0) avx2::integer_linear::run(*this, call);
#endif
}

const Registration<IntegerLinear> integer_linear_registration;

}  // namespace gf::tuned
