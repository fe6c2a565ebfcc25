// What the ops on blocked tensors read from a node.
#pragma once

#include "tuned/common/op.h"

namespace gf::tuned {

inline std::vector<int64_t> read_numbers(const Attributes& node, const char* name, size_t count,
                                         int64_t least) {
  std::vector<int64_t> values;
  node.read(name, values);
  auto is_in_range = [&](int64_t value) { return least <= value && value <= kMaxElements; };
  if (values.size() == count && std::all_of(values.begin(), values.end(), is_in_range)) return values;
  throw Refusal(std::string(name) + " must be " + std::to_string(count) + " numbers from " +
                std::to_string(least) + " to 2^30");
}

// Hides where a pointer came from. Compilers otherwise keep each multiple of its step, and run out of
// registers.
template <class T>
GF_INLINE T* opaque(T* pointer) {
#ifdef GF_TUNED
  asm("" : "+r"(pointer));
#endif
  return pointer;
}

inline bool is_unused(const Shape& shape) { return shape == Shape{0}; }

inline Shape shape_of_rank(const Call& call, size_t index, const char* name, size_t rank) {
  const Shape shape = call.input_shape(index);
  require_small_input(name, shape);
  if (shape.size() == rank) return shape;
  throw Refusal(std::string(name) + " must have " + std::to_string(rank) + " axes; got " + to_string(shape));
}

// Returns the size that two sizes broadcast to.
inline int64_t broadcast(int64_t a, int64_t b) {
  if (a == b || a == 1 || b == 1) return a == 1 ? b : a;
  throw Refusal("cannot broadcast the sizes " + std::to_string(a) + " and " + std::to_string(b));
}

struct Blocked {
  const float* data = nullptr;
  int64_t images = 1, channels = 0, height = 1, width = 1;
  bool is_given = false;

  void read(const Call& call, size_t index, const char* name, int block) {
    const Shape shape = shape_of_rank(call, index, name, 4);
    if (shape[1] % block != 0) {
      throw Refusal(std::string(name) + " " + to_string(shape) + " must have whole blocks of channels");
    }
    *this = {call.input<float>(index), shape[0], shape[1], shape[2], shape[3], true};
  }

  void read_if_used(const Call& call, size_t index, const char* name, int block) {
    if (!is_unused(call.input_shape(index))) read(call, index, name, block);
  }

  Shape shape() const { return {images, channels, height, width}; }
  int64_t pixels() const { return height * width; }

  // The block that begins with `channel`. A lone image stands for each, as in broadcasting.
  const float* plane(int64_t image, int64_t channel) const {
    return data + ((images == 1 ? 0 : image) * channels + channel) * pixels();
  }
};

}  // namespace gf::tuned
