// What a kernel sees of onnxruntime: attributes, tensors, scratch memory, threads and the stream.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "ort_abi.h"

namespace gf {

inline abi::Api ort;  // bound when the library is first registered

// The model or the request is at fault. Callers see INVALID_ARGUMENT.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Throws if a call into onnxruntime failed.
void check(abi::Status* status);

using Shape = std::vector<int64_t>;
std::string to_string(const Shape& shape);

template <class T>
struct Input {
  const T* data;
  Shape shape;
};

// A node's attributes. All are required: their defaults live in Python alone.
class Attributes {
 public:
  explicit Attributes(const abi::KernelInfo* info) : info_(info) {}
  float real(const char* name) const;  // never NaN
  int64_t integer(const char* name) const;

 private:
  const abi::KernelInfo* info_;
};

// One run of one node. Its pointers are to the memory of the device that the kernel runs on.
class Call {
 public:
  explicit Call(abi::Context* context) : context_(context) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  template <class T>
  Input<T> input(size_t index) const {
    const abi::Value* value = input_value(index);
    return {static_cast<const T*>(data_of(value)), shape_of(value)};
  }

  template <class T>
  T* output(size_t index, const Shape& shape) {
    return static_cast<T*>(data_of(output_value(index, shape)));
  }

  // Uninitialised memory, which lasts until the call and the work that it queued are over.
  template <class T>
  T* scratch(size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }

  // Runs task(0) ... task(count - 1) on the session's threads, `grain` at a time. Tasks may throw.
  void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t)>& task) const;

  void* cuda_stream() const;

 private:
  const abi::Value* input_value(size_t index) const;
  const abi::Value* output_value(size_t index, const Shape& shape);
  void* allocate(size_t bytes);
  static void* data_of(const abi::Value* value);
  static Shape shape_of(const abi::Value* value);

  abi::Context* context_;
  abi::Allocator* allocator_ = nullptr;
  std::vector<void*> scratch_;
};

}  // namespace gf
