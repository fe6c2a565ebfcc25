// What a kernel sees of onnxruntime: tensors, scratch memory, and the threads or the stream.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <exception>
#include <vector>

#include "graphferry/allocation.h"
#include "graphferry/runtime.h"
#include "graphferry/strings.h"

namespace gf {

// No tensor is larger, so an int32 can index any of them and has room to step past its end.
constexpr int64_t kMaxElements = 1 << 30;

using Shape = std::vector<int64_t>;

inline std::string to_string(const Shape& shape) {
  std::string text;
  for (int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

// Refuses a shape whose sizes, other than 0, multiply to more than `limit`.
inline void require_at_most(int64_t limit, const char* name, const Shape& shape) {
  double product = 1;
  for (int64_t size : shape) product *= static_cast<double>(std::max<int64_t>(size, 1));
  if (product <= static_cast<double>(limit)) return;
  throw Refusal(std::string(name) + " " + to_string(shape) + " is too large: its sizes may multiply to " +
                std::to_string(limit) + " at most");
}

// One run of one node. Its pointers are to the memory of the device that the kernel runs on.
class Call {
 public:
  explicit Call(abi::Context* context) : context_(context) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ~Call() {
    for (void* buffer : scratch_) {
      if (buffer) failed(ort.AllocatorFree(allocator_, buffer));
    }
    if (allocator_) ort.ReleaseAllocator(allocator_);
  }

  template <class T>
  const T* input(size_t index) const {
    return static_cast<const T*>(data_of(input_value(index)));
  }

  Strings input_strings(size_t index) const {
    size_t count = 1;
    for (int64_t size : input_shape(index)) count *= size;
    return Strings(input_value(index), count);
  }

  Shape input_shape(size_t index) const {
    abi::ShapeInfo* info;
    check(ort.GetTensorTypeAndShape(input_value(index), &info));
    const std::unique_ptr<abi::ShapeInfo, void (*)(abi::ShapeInfo*)> owner(info,
                                                                           ort.ReleaseTensorTypeAndShapeInfo);
    size_t rank;
    check(ort.GetDimensionsCount(info, &rank));
    Shape shape(rank);
    check(ort.GetDimensions(info, shape.data(), rank));
    return shape;
  }

  template <class T>
  T* output(size_t index, const char* name, const Shape& shape) {
    Use<OutputByPosition>::note();
    return declared_output<T>(index, name, shape);
  }

  template <class Key = OutputByPosition>
  StringOutput output_strings(size_t index, const char* name, const Shape& shape) {
    Use<Key>::note();
    return declared_output_strings(index, name, shape);
  }

  // The same two, for `allocate_outputs`. Asking again for an output gives the same memory.
  template <class T>
  T* declared_output(size_t index, const char* name, const Shape& shape) {
    return static_cast<T*>(data_of(output_value(index, name, shape)));
  }

  StringOutput declared_output_strings(size_t index, const char* name, const Shape& shape) {
    return StringOutput(output_value(index, name, shape));
  }

  bool has_outputs() const { return has_outputs_; }

  // Uninitialised memory, which lasts until the call and the work that it queued are over.
  template <class T>
  T* scratch(int64_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }

 protected:
  void* stream() const {
    void* stream;
    check(ort.KernelContext_GetGPUComputeStream(context_, &stream));
    return stream;
  }

  abi::Context* context_;

 private:
  const abi::Value* input_value(size_t index) const {
    const abi::Value* value;
    check(ort.KernelContext_GetInput(context_, index, &value));
    if (!value) throw Refusal("the node lacks input " + std::to_string(index));
    return value;
  }

  abi::Value* output_value(size_t index, const char* name, const Shape& shape) {
    if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; }))
      throw Refusal(std::string(name) + " " + to_string(shape) + " has a negative size");
    require_at_most(kMaxElements, name, shape);
    has_outputs_ = true;
    abi::Value* value;
    check(ort.KernelContext_GetOutput(context_, index, shape.data(), shape.size(), &value));
    if (!value) throw Refusal(std::string("the node lacks its output ") + name);
    return value;
  }

  static void* data_of(const abi::Value* value) {
    void* data;
    check(ort.GetTensorMutableData(const_cast<abi::Value*>(value), &data));
    return data;
  }

  void* allocate(size_t bytes) {
    if (bytes == 0) return nullptr;
    const abi::MemoryInfo* device;
    check(ort.GetTensorMemoryInfo(input_value(0), &device));
    if (!allocator_) check(ort.KernelContext_GetAllocator(context_, device, &allocator_));
    void*& buffer = scratch_.emplace_back();
    // A scratch buffer is tied to the stream, so other streams cannot be given it while our kernels
    // are still running. Old runtimes assume that whoever asks for one has a stream.
    check(stream() ? ort.KernelContext_GetScratchBuffer(context_, device, bytes, &buffer)
                   : ort.AllocatorAlloc(allocator_, bytes, &buffer));
    if (!buffer) throw std::runtime_error("cannot allocate " + std::to_string(bytes) + " bytes");
    return buffer;
  }

  bool has_outputs_ = false;
  abi::Allocator* allocator_ = nullptr;
  std::vector<void*> scratch_;
};

class CpuCall : public Call {
 public:
  using Call::Call;

  // Runs task(0) ... task(count - 1) on the session's threads. `cost` is roughly how many numbers one
  // task handles: cheap tasks travel together. Tasks may throw.
  template <class Task>
  void parallel_for(int64_t count, int64_t cost, const Task& task) const {
    const int64_t grain = 1 + kCostOfAChunk / std::max<int64_t>(cost, 1);
    // An exception must not unwind through onnxruntime's threads, so the first one is carried out.
    std::atomic<bool> stopped = false;
    std::exception_ptr error;
    auto run_chunk = [&](int64_t chunk) {
      try {
        for (int64_t i = chunk * grain; i < std::min(count, (chunk + 1) * grain); ++i) task(i);
      } catch (...) {
        if (!stopped.exchange(true)) error = std::current_exception();
      }
    };
    auto trampoline = [](void* run, size_t chunk) { (*static_cast<decltype(run_chunk)*>(run))(chunk); };
    const int64_t chunks = (count + grain - 1) / grain;
    if (chunks > 0) check(ort.KernelContext_ParallelFor(context_, trampoline, chunks, 0, &run_chunk));
    if (error) std::rethrow_exception(error);
  }

 private:
  static constexpr int64_t kCostOfAChunk = 1 << 16;
};

// graphferry/cuda.h queues work on its stream.
class CudaCall : public Call {
 public:
  using Call::Call;
  using Call::stream;
};

}  // namespace gf
