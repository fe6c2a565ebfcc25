// What follows a convolution while its result is still in the cache: an activation, then a scale and a shift
// for each channel, then the mean of each plane.
//
// Such an op has the inputs bias [C] and affine [2, C], which may be unused, and the attributes `activation`
// and `with_mean`. Its outputs are y and mean [N, C, 1, 1], which is empty unless it is wanted.
#pragma once

#include "tuned/common/blocked.h"

namespace gf::tuned {

// Returns a scale for each channel and then a shift for each, or null.
inline const float* optional_affine(const Call& call, size_t index, const char* name, int64_t channels) {
  return is_unused(call.input_shape(index)) ? nullptr : input_of_shape(call, index, name, {2, channels});
}

struct Ending {
  Activation activation;
  bool with_mean;
  int64_t channels;
  const float *bias, *affine;

  void read_attributes(const Attributes& node) {
    activation.read(node);
    node.read("with_mean", with_mean);
  }

  void read_inputs(const Call& call, size_t index_of_bias, int64_t count) {
    channels = count;
    bias = input_of_shape(call, index_of_bias, "bias", {channels});
    affine = optional_affine(call, index_of_bias + 1, "affine", channels);
  }
};

// The sums over each part of each plane. They are added in one order, so the means do not depend on the
// threads.
class Means {
 public:
  Means(const Ending& ending, int64_t images, int64_t parts)
      : images_(images),
        parts_(parts),
        channels_(ending.channels),
        is_wanted_(ending.with_mean),
        sums_(is_wanted_ ? images * parts * channels_ : 0) {}

  float* sums(int64_t image, int64_t part, int64_t channel) {
    return is_wanted_ ? &sums_[(image * parts_ + part) * channels_ + channel] : nullptr;
  }

  void write(Call& call, int64_t pixels) const {
    float* means = call.output<float>(1, "mean", is_wanted_ ? Shape{images_, channels_, 1, 1} : Shape{0});
    if (!is_wanted_) return;
    for (int64_t image = 0; image < images_; ++image, means += channels_) {
      std::fill_n(means, channels_, 0.f);
      for (int64_t part = 0; part < parts_; ++part) {
        const float* sums = sums_.data() + (image * parts_ + part) * channels_;
        for (int64_t channel = 0; channel < channels_; ++channel) means[channel] += sums[channel];
      }
      for (int64_t channel = 0; channel < channels_; ++channel) means[channel] /= static_cast<float>(pixels);
    }
  }

 private:
  int64_t images_, parts_, channels_;
  bool is_wanted_;
  std::vector<float> sums_;
};

}  // namespace gf::tuned

#define GF_KERNEL "tuned/common/finish.h"
#include "tuned/common/each_set.h"
