// A product with a constant matrix: y = activation(x weights + bias) + sum.
#include <utility>

#include "tuned/common/panels.h"

namespace gf::tuned {

struct Linear : TunedOp {
  static constexpr const char* kName = "Linear";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>};

  Activation activation;
  int32_t columns;
  bool has_sum;

  Shape shape, sum_shape;  // The first is the product's.
  int64_t rows, depth;
  const float* x;        // [..., depth]
  const float* weights;  // [depth, columns rounded up to whole blocks], as panels
  const float* bias;     // as long as a row of those
  const float* sum;      // broadcasts with the product
  float* y;

  void read_attributes(const Attributes& node) {
    read_block(node);
    activation.read(node);
    node.read("columns", columns);
    node.read("has_sum", has_sum);
    require(columns > 0, "columns must be positive");
  }

  void read_inputs(const Call& call) {
    shape = call.input_shape(0);
    require(!shape.empty() && shape.back() > 0, "x must have a last axis that is not empty");
    require_small_input("x", shape);
    depth = shape.back();
    rows = element_count(shape) / depth;
    shape.back() = columns;
    x = call.input<float>(0);
    weights = input_of_shape(call, 1, "weights", {depth, round_up(columns, block)});
    bias = input_of_shape(call, 2, "bias", {round_up(columns, block)});
    if (has_sum) sum_shape = call.input_shape(3);
    sum = has_sum ? call.input<float>(3) : nullptr;
  }

  void run(CpuCall& call);
  void multiply(CpuCall& call) const;
  void multiply_and_broadcast(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/gemm/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void Linear::run(CpuCall& call) {
  if (has_sum && sum_shape != shape) return multiply_and_broadcast(call);
  y = call.output<float>(0, "y", shape);
  multiply(call);
}

void Linear::multiply([[maybe_unused]] CpuCall& call) const {
  if (rows > 0) GF_RUN_TUNED(block, gemm::run(*this, call));
}

// Few models prove that the two terms of a residual sum have one shape, so all others must work too.
void Linear::multiply_and_broadcast(CpuCall& call) {
  const size_t rank = std::max(shape.size(), sum_shape.size());
  shape.insert(shape.begin(), rank - shape.size(), 1);
  sum_shape.insert(sum_shape.begin(), rank - sum_shape.size(), 1);
  Shape whole(rank);
  for (size_t axis = 0; axis < rank; ++axis) {
    whole[axis] = shape[axis] == 1 ? sum_shape[axis] : shape[axis];
    if (sum_shape[axis] == 1 || sum_shape[axis] == whole[axis]) continue;
    throw Refusal("sum " + to_string(sum_shape) + " does not broadcast with the product " + to_string(shape));
  }
  float* result = call.output<float>(0, "y", whole);
  if (element_count(whole) == 0) return;

  const float* terms = std::exchange(sum, nullptr);
  y = whole == shape ? result : call.scratch<float>(rows * columns);
  multiply(call);
  const int64_t length = whole.back(), step = columns > 1, term_step = sum_shape.back() > 1;
  call.parallel_for(element_count(whole) / length, length, [&](int64_t row) {
    const auto row_of = [&](const float* tensor, const Shape& sizes) {
      for (int64_t axis = int64_t(rank) - 2, rest = row, stride = sizes.back(); axis >= 0; --axis) {
        tensor += rest % whole[axis] % sizes[axis] * stride;
        rest /= whole[axis];
        stride *= sizes[axis];
      }
      return tensor;
    };
    const float *product = row_of(y, shape), *term = row_of(terms, sum_shape);
    for (int64_t i = 0; i < length; ++i) result[row * length + i] = product[i * step] + term[i * term_step];
  });
}

const Registration<Linear> linear_registration;

}  // namespace gf::tuned
