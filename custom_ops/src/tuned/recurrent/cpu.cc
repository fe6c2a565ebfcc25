// The steps of one direction of an LSTM, or of a GRU that resets after its matrix. The activations are ONNX's
// defaults, and the inputs' share of each gate has been computed before.
#include "tuned/common/panels.h"

namespace gf::tuned {

constexpr int kLstmGates = 4, kGruGates = 3;

struct Recurrent : TunedOp {
  static constexpr const char* kName = "Recurrent";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats, {kElementType<int32_t>},
                                          kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>, kElementType<float>, kElementType<float>};

  int32_t gates, units;
  bool is_reversed, has_lengths, has_first_h, has_first_c;

  // `width` is `units` in whole blocks. Gates are in ONNX's order.
  int64_t steps, rows, width;
  const float* sums;               // [steps, rows, width / block, gates, block]
  const float* weights;            // [width / block, units, gates, block]
  const float* bias;               // [width], which a GRU adds before it resets
  const int32_t* lengths;          // [rows]
  const float *first_h, *first_c;  // [1, rows, units], as are the last ones
  float *y, *last_h, *last_c;      // y is [steps, 1, rows, units]

  int64_t length(int64_t row) const { return lengths ? lengths[row] : steps; }

  void read_attributes(const Attributes& node) {
    read_block(node);
    node.read("gates", gates);
    node.read("units", units);
    node.read("is_reversed", is_reversed);
    node.read("has_lengths", has_lengths);
    node.read("has_first_h", has_first_h);
    node.read("has_first_c", has_first_c);
    require(gates == kLstmGates || gates == kGruGates, "gates must be 3 or 4");
    require(units > 0, "units must be positive");
  }

  void read_inputs(const Call& call) {
    const Shape shape = call.input_shape(0);
    require(shape.size() == 3, "sums must have three axes");
    require_small_input("sums", shape);
    steps = shape[0];
    rows = shape[1];
    width = round_up(units, block);
    sums = input_of_shape(call, 0, "sums", {steps, rows, width * gates});
    weights = input_of_shape(call, 1, "weights", {width / block, units, gates, block});
    bias = input_of_shape(call, 2, "bias", {width});
    require(!has_lengths || call.input_shape(3) == Shape{rows}, "lengths must have one number for each row");
    lengths = has_lengths ? call.input<int32_t>(3) : nullptr;
    for (int64_t row = 0; row < rows; ++row) {
      require(length(row) >= 0 && length(row) <= steps, "a length must be from 0 to the number of steps");
    }
    first_h = has_first_h ? input_of_shape(call, 4, "first_h", {1, rows, units}) : nullptr;
    first_c = has_first_c ? input_of_shape(call, 5, "first_c", {1, rows, units}) : nullptr;
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/recurrent/kernel.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void Recurrent::run(CpuCall& call) {
  y = call.output<float>(0, "y", {steps, 1, rows, units});
  last_h = call.output<float>(1, "last_h", {1, rows, units});
  last_c = call.output<float>(2, "last_c", {1, rows, units});
  if (rows > 0) GF_RUN_TUNED(block, recurrent::run(*this, call));
}

const Registration<Recurrent> recurrent_registration;

}  // namespace gf::tuned
