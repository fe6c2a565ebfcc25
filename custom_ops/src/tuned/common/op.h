// What the tuned ops share. They replace nodes of a model as it is loaded for a CPU, so they are in no
// exported file and no catalog, and may change with each release.
//
// An op is a struct that inherits TunedOp, adds the rest of what declarations.h gives a public op, and has a
// gf::Registration. Its kernel is written once, in terms of vector.h, and each_set.h compiles it for each
// instruction set. An input that a node does not use is an empty tensor.
#pragma once

#include <cstring>
#include <limits>
#include <mutex>

#include "graphferry/registration.h"

// GF_RUN_TUNED(block, f(x)) calls the f that each_set.h compiled for vectors of `block` floats.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(_WIN32)
#include <immintrin.h>
#define GF_TUNED
#define GF_RUN_TUNED(block, ...) ((block) == 16 ? avx512::__VA_ARGS__ : avx2::__VA_ARGS__)
#else
#define GF_RUN_TUNED(block, ...) throw Refusal("this build has no tuned kernels")
#endif

// Vectors stay in registers only in loops that are unrolled, and functions that are inlined.
#define GF_PRAGMA(text) _Pragma(#text)
#ifdef __OPTIMIZE__
#define GF_INLINE inline __attribute__((always_inline))
#define GF_UNROLL(times) GF_PRAGMA(GCC unroll times)
#else
#define GF_INLINE inline
#define GF_UNROLL(times)
#endif
#define GF_UNROLLED GF_UNROLL(32)

namespace gf::tuned {

// Whether this build and this processor have kernels for vectors of `block` floats. With GF_GENERIC_VECTORS
// the compiler makes the wide vectors out of narrow ones, so that their kernels can be tested without
// AVX-512.
inline bool has_kernels([[maybe_unused]] int block) {
#ifdef GF_TUNED
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return false;
#ifdef GF_GENERIC_VECTORS
  return block == 8 || block == 16;
#else
  return block == 8 || (block == 16 && __builtin_cpu_supports("avx512f"));
#endif
#else
  return false;
#endif
}

struct TunedOp {
  static constexpr const char* kDomain = "graphferry.tuned";
  static constexpr InputType kFloats = {kElementType<float>};

  // The floats in a vector. A blocked tensor has the shape [N, C, H, W], in which C is a multiple of this,
  // and lies in memory as [N, C / block, H, W, block].
  int32_t block;

  void read_block(const Attributes& node) {
    node.read("block", block);
    if (has_kernels(block)) return;
    throw Refusal("this processor has no kernel for blocks of " + std::to_string(block));
  }

  void prepare() {}
};

struct Activation {
  enum Kind { kNone, kClip, kLeakyRelu, kHardSigmoid, kHardSwish, kSigmoid, kSwish, kGelu, kTanhGelu };

  Kind kind = kNone;
  float alpha = 0, beta = 0;

  // Reads the attribute `name`, and `name`_params if the activation has any, as onnxruntime's Conv has them.
  void read(const Attributes& node, const std::string& name = "activation") {
    struct Known {
      const char* name;
      Activation activation;
      size_t parameters;
    };
    static constexpr Known kKnown[] = {
        {"Identity", {kNone, 0, 0}, 0},
        {"Relu", {kClip, 0, std::numeric_limits<float>::infinity()}, 0},
        {"Clip", {kClip, 0, 0}, 2},
        {"LeakyRelu", {kLeakyRelu, 0, 0}, 1},
        {"HardSigmoid", {kHardSigmoid, 0, 0}, 2},
        {"HardSwish", {kHardSwish, 1.f / 6, 0.5f}, 0},
        {"Sigmoid", {kSigmoid, 0, 0}, 0},
        {"Swish", {kSwish, 0, 0}, 0},
        {"Gelu", {kGelu, 0, 0}, 0},
        {"TanhGelu", {kTanhGelu, 0, 0}, 0},
    };
    std::string wanted;
    node.read(name.c_str(), wanted);
    for (const Known& known : kKnown) {
      if (wanted != known.name) continue;
      *this = known.activation;
      if (known.parameters == 0) return;
      std::vector<float> given;
      node.read((name + "_params").c_str(), given);
      if (given.size() != known.parameters) {
        throw Refusal(wanted + " needs " + std::to_string(known.parameters) + " in " + name + "_params");
      }
      alpha = given.front();
      beta = given.back();
      return;
    }
    throw Refusal(name + " " + wanted + " is unknown");
  }
};

constexpr int64_t divide_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }
constexpr int64_t round_up(int64_t count, int64_t unit) { return divide_up(count, unit) * unit; }

inline int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (int64_t size : shape) count *= size;
  return count;
}

// Returns the input at `index`, which must have just this shape.
inline const float* input_of_shape(const Call& call, size_t index, const char* name, const Shape& shape) {
  const Shape given = call.input_shape(index);
  if (given == shape) return call.input<float>(index);
  throw Refusal(std::string("expected ") + name + " " + to_string(shape) + "; got " + to_string(given));
}

// Uninitialised memory for tasks. No two that run at once get the same, and there are only as many buffers as
// there are threads at work.
class Scratch {
 public:
  Scratch(CpuCall& call, int64_t floats) : call_(call), floats_(floats) {}

  // Like CpuCall::parallel_for, for task(index, buffer).
  template <class Task>
  void parallel_for(int64_t count, int64_t cost, const Task& task) {
    call_.parallel_for(count, cost, [&](int64_t index) {
      float* buffer = take();
      task(index, buffer);
      give_back(buffer);
    });
  }

 private:
  float* take() {
    const std::lock_guard<std::mutex> held(mutex_);
    if (idle_.empty()) return call_.scratch<float>(floats_);
    float* buffer = idle_.back();
    idle_.pop_back();
    return buffer;
  }

  void give_back(float* buffer) {
    const std::lock_guard<std::mutex> held(mutex_);
    idle_.push_back(buffer);
  }

  CpuCall& call_;
  int64_t floats_;
  std::mutex mutex_;
  std::vector<float*> idle_;
};

template <class Task>
void parallel_with_scratch(CpuCall& call, int64_t count, int64_t cost, int64_t floats, const Task& task) {
  Scratch(call, floats).parallel_for(count, cost, task);
}

}  // namespace gf::tuned

#define GF_KERNEL "tuned/common/vector.h"
#include "tuned/common/each_set.h"
#define GF_KERNEL "tuned/common/activations.h"
#include "tuned/common/each_set.h"
