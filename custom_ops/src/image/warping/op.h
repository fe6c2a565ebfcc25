// Pictures made by sampling channels-last images. An op says where each pixel's sample lies and how two
// neighbours are mixed. Both round at each step as TensorFlow does: the last bit can decide whether a
// sample is inside, or what a cast to uint8 gives.
#pragma once

#include "declarations.h"

namespace gf::warping {

constexpr int32_t kOutside = -1;

GF_HOST_DEVICE int32_t inside_or_not(float whole, int32_t size) {
  return whole >= 0 && whole < static_cast<float>(size) ? static_cast<int32_t>(whole) : kOutside;
}

// A position along one axis, and the pixels on either side of it.
struct Stop {
  int32_t low = kOutside, high = kOutside;
  float position = 0;
};

struct Sample {
  int32_t image = 0;
  Stop y, x;
  float fill = 0;       // the value of whatever is outside
  bool blends = false;  // otherwise it is the pixel at the two `low`s
};

// What the two ops have in common. Their inputs on the host are copied, for CUDA's sake.
template <class Declared>
struct Sampler : Declared {
  int32_t out_height = 0, out_width = 0, pixels = 0;
  float fill = 0;

  void prepare_pictures(int32_t pictures) {
    out_height = this->size[0], out_width = this->size[1], fill = this->fill_value[0];
    require(out_height > 0 && out_width > 0, "size must be positive");
    require_at_most(kMaxElements, "the output", {pictures, out_height, out_width, this->channels});
    pixels = this->channels > 0 ? pictures * out_height * out_width : 0;
  }

  GF_HOST_DEVICE Sample nearest_to(int32_t image, float y, float x) const {
    return {image, {inside_or_not(roundf(y), this->height)}, {inside_or_not(roundf(x), this->width)}, fill};
  }

  // A pixel's channels, or null outside the image.
  GF_HOST_DEVICE const float* pixel_at(int32_t image, int32_t row, int32_t column) const {
    if (row == kOutside || column == kOutside) return nullptr;
    return this->x + ((image * this->height + row) * this->width + column) * this->channels;
  }
};

struct CropAndResize : Sampler<declared::CropAndResize> {
  void prepare() { prepare_pictures(box_count); }

  GF_HOST_DEVICE static float position(float start, float end, int32_t step, int32_t steps, int32_t size) {
    const float last = static_cast<float>(size - 1);
    if (steps == 1) return 0.5f * (start + end) * last;
    return start * last + step * ((end - start) * last / (steps - 1));
  }

  GF_HOST_DEVICE static Stop stop(float position, int32_t size) {
    return {inside_or_not(floorf(position), size), inside_or_not(ceilf(position), size), position};
  }

  GF_HOST_DEVICE Sample sample(int32_t picture, int32_t row, int32_t column) const {
    const int32_t image = box_images[picture];
    if (image < 0 || image >= images) return {0, {}, {}, NAN};  // an error would make CUDA wait
    const float* box = boxes + 4 * picture;
    const Stop down = stop(position(box[0], box[2], row, out_height, height), height);
    const Stop across = stop(position(box[1], box[3], column, out_width, width), width);
    if (down.low == kOutside || down.high == kOutside || across.low == kOutside || across.high == kOutside) {
      return {0, {}, {}, fill};
    }
    return nearest ? nearest_to(image, down.position, across.position)
                   : Sample{image, down, across, fill, true};
  }

  GF_HOST_DEVICE static float mix(float low, float high, float position) {
    return low + (high - low) * (position - floorf(position));
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

struct ProjectiveTransform : Sampler<declared::ProjectiveTransform> {
  enum Border { kConstant, kReflect, kWrap, kNearest };

  void prepare() {
    require(kConstant <= border && border <= kNearest, "border must be from 0 to 3");
    prepare_pictures(images);
  }

  GF_HOST_DEVICE static float reflected(float position, float size) {
    const float rest = position - 2 * size * truncf(position / (2 * size));
    if (position < 0) return rest < -size ? rest + 2 * size : -rest - 1;
    return rest >= size ? 2 * size - rest - 1 : rest;
  }

  // TensorFlow counts periods of size - 1, but steps back by periods of size.
  GF_HOST_DEVICE static float wrapped(float position, float size) {
    return position - size * (truncf(position / (size - 1)) - (position < 0 ? 1 : 0));
  }

  GF_HOST_DEVICE float brought_inside(float position, int32_t size) const {
    const float last = static_cast<float>(size - 1);
    if (border == kConstant || !(position < 0 || position > last)) return position;
    if (size > 1 && border == kReflect) position = reflected(position, static_cast<float>(size));
    if (size > 1 && border == kWrap) position = wrapped(position, static_cast<float>(size));
    return position < 0 ? 0 : position > last ? last : position;
  }

  GF_HOST_DEVICE static Stop stop(float position, int32_t size) {
    return {inside_or_not(floorf(position), size), inside_or_not(floorf(position) + 1, size), position};
  }

  GF_HOST_DEVICE Sample sample(int32_t image, int32_t row, int32_t column) const {
    const float* t = transforms + 8 * image;
    const float depth = t[6] * column + t[7] * row + 1;
    if (depth == 0) return {0, {}, {}, fill};
    const float across = brought_inside((t[0] * column + t[1] * row + t[2]) / depth, width);
    const float down = brought_inside((t[3] * column + t[4] * row + t[5]) / depth, height);
    if (nearest) return nearest_to(image, down, across);
    return {image, stop(down, height), stop(across, width), fill, true};
  }

  GF_HOST_DEVICE static float mix(float low, float high, float position) {
    return (floorf(position) + 1 - position) * low + (position - floorf(position)) * high;
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

// The four pixels of a sample.
template <class Op>
struct Neighbours {
  Sample sample;
  const float *top_left, *top_right, *bottom_left, *bottom_right;

  GF_HOST_DEVICE Neighbours(const Op& op, int32_t picture, int32_t row, int32_t column)
      : sample(op.sample(picture, row, column)),
        top_left(op.pixel_at(sample.image, sample.y.low, sample.x.low)),
        top_right(op.pixel_at(sample.image, sample.y.low, sample.x.high)),
        bottom_left(op.pixel_at(sample.image, sample.y.high, sample.x.low)),
        bottom_right(op.pixel_at(sample.image, sample.y.high, sample.x.high)) {}

  GF_HOST_DEVICE bool are_inside() const { return top_left && bottom_right; }

  template <bool kInside>
  GF_HOST_DEVICE float value(int32_t channel) const {
    auto read = [&](const float* pixel) { return kInside || pixel ? pixel[channel] : sample.fill; };
    if (!kInside && !sample.blends) return read(top_left);
    const float top = Op::mix(read(top_left), read(top_right), sample.x.position);
    const float bottom = Op::mix(read(bottom_left), read(bottom_right), sample.x.position);
    return Op::mix(top, bottom, sample.y.position);
  }
};

}  // namespace gf::warping
