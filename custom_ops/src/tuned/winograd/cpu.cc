// A 3x3 convolution of stride 1 on blocked tensors: y = activation(x * filters + bias + sum).
//
// With `doubles`, it is a transposed convolution of stride 2: y has twice the height and width, and each of
// its blocks of channels is made of four in a row, one for each pixel of a 2x2 square.
#include "tuned/common/panels.h"

namespace gf::tuned {

struct Winograd : TunedOp {
  static constexpr const char* kName = "Winograd";
  static constexpr InputType kInputs[] = {kFloats, kFloats, kFloats, kFloats};
  static constexpr int kOutputs[] = {kElementType<float>};

  Activation activation;
  int64_t top, left, bottom, right;  // the padding
  bool has_sum, doubles;
  // For each pixel of a square, a bit for each of the nine taps that it has.
  std::vector<int64_t> square_taps;

  int64_t images, channels, height, width, out_channels, out_height, out_width;
  int64_t used_channels;  // The others only fill the last block, and do not count.
  const float* x;
  const float* filters;  // [used_channels, 3, 3, out_channels], as the panels of a matrix
  const float* bias;
  const float* sum;
  float* y;

  void read_attributes(const Attributes& node) {
    read_block(node);
    activation.read(node);
    node.read("has_sum", has_sum);
    node.read("doubles", doubles);
    if (doubles) node.read("square_taps", square_taps);
    require(!doubles || square_taps.size() == 4, "square_taps must be four numbers");
    std::vector<int64_t> pads;
    node.read("pads", pads);
    const auto in_range = [](int64_t pad) { return 0 <= pad && pad <= kMaxElements; };
    require(pads.size() == 4 && std::all_of(pads.begin(), pads.end(), in_range),
            "pads must be four sizes from 0 to 2^30");
    top = pads[0], left = pads[1], bottom = pads[2], right = pads[3];
  }

  void read_inputs(const Call& call) {
    const Shape shape = call.input_shape(0), filter_shape = call.input_shape(1);
    require(shape.size() == 4 && filter_shape.size() == 4, "x and filters must have four axes");
    require_small_input("x", shape);
    images = shape[0], channels = shape[1], height = shape[2], width = shape[3];
    used_channels = filter_shape[0], out_channels = filter_shape[3];
    out_height = top + height + bottom - 2;
    out_width = left + width + right - 2;
    require(channels % block == 0 && out_channels % (block * scale() * scale()) == 0,
            "the channels must fill whole blocks");
    require(channels > 0 && round_up(used_channels, block) == channels,
            "the filters' channels must end in the last block of x");
    require(out_height > 0 && out_width > 0, "x with its padding must be at least 3 by 3");
    x = call.input<float>(0);
    filters = input_of_shape(call, 1, "filters", {used_channels, 3, 3, out_channels});
    bias = input_of_shape(call, 2, "bias", {out_channels});
    sum = has_sum ? input_of_shape(call, 3, "sum", out_shape()) : nullptr;
  }

  int64_t scale() const { return doubles ? 2 : 1; }
  Shape out_shape() const {
    return {images, out_channels / (scale() * scale()), out_height * scale(), out_width * scale()};
  }

  // Where the convolution's results lie in y, in floats.
  int64_t column_step() const { return scale() * block; }
  int64_t row_step() const { return scale() * out_width * column_step(); }
  int64_t offset_of_pixel(int64_t image, int64_t row, int64_t column) const {
    return image * out_channels * out_height * out_width + row * row_step() + column * column_step();
  }
  int64_t offset_of_block(int64_t number) const {
    if (!doubles) return number * out_height * row_step();
    return number / 4 * out_height * row_step() + number / 2 % 2 * row_step() / 2 + number % 2 * block;
  }

  Winograd only(int64_t image) const {
    Winograd one = *this;
    one.images = 1;
    one.x += image * channels * height * width;
    one.y += offset_of_pixel(image, 0, 0);
    if (sum) one.sum += offset_of_pixel(image, 0, 0);
    return one;
  }

  void run(CpuCall& call);
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/winograd/direct.h"
#include "tuned/common/each_set.h"
#define GF_KERNEL "tuned/winograd/tiles.h"
#include "tuned/common/each_set.h"

namespace gf::tuned {

void Winograd::run(CpuCall& call) {
  y = call.output<float>(0, "y", out_shape());
  if (images > 0 && out_channels > 0) GF_RUN_TUNED(block, winograd::run(*this, call));
}

const Registration<Winograd> winograd_registration;

}  // namespace gf::tuned
