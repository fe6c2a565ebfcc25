#include "call.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <exception>
#include <memory>

namespace gf {
namespace {

bool failed(abi::Status* status) {
  if (!status) return false;
  ort.ReleaseStatus(status);
  return true;
}

}  // namespace

void check(abi::Status* status) {
  if (!status) return;
  const std::unique_ptr<abi::Status, void (*)(abi::Status*)> owner(status, ort.ReleaseStatus);
  throw std::runtime_error(ort.GetErrorMessage(status));
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

float Attributes::real(const char* name) const {
  float value;
  if (failed(ort.KernelInfoGetAttribute_float(info_, name, &value))) {
    throw Refusal(std::string("the node needs the float attribute ") + name);
  }
  if (std::isnan(value)) throw Refusal(std::string(name) + " must be a number, not NaN");
  return value;
}

int64_t Attributes::integer(const char* name) const {
  int64_t value;
  if (failed(ort.KernelInfoGetAttribute_int64(info_, name, &value))) {
    throw Refusal(std::string("the node needs the integer attribute ") + name);
  }
  return value;
}

Call::~Call() {
  for (void* buffer : scratch_) {
    if (buffer) failed(ort.AllocatorFree(allocator_, buffer));
  }
  if (allocator_) ort.ReleaseAllocator(allocator_);
}

void Call::parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t)>& task) const {
  if (count == 0) return;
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
  check(ort.KernelContext_ParallelFor(context_, trampoline, (count + grain - 1) / grain, 0, &run_chunk));
  if (error) std::rethrow_exception(error);
}

void* Call::cuda_stream() const {
  void* stream;
  check(ort.KernelContext_GetGPUComputeStream(context_, &stream));
  return stream;
}

const abi::Value* Call::input_value(size_t index) const {
  const abi::Value* value;
  check(ort.KernelContext_GetInput(context_, index, &value));
  if (!value) throw Refusal("the node lacks input " + std::to_string(index));
  return value;
}

const abi::Value* Call::output_value(size_t index, const Shape& shape) {
  abi::Value* value;
  check(ort.KernelContext_GetOutput(context_, index, shape.data(), shape.size(), &value));
  if (!value) throw Refusal("the node lacks output " + std::to_string(index));
  return value;
}

void* Call::allocate(size_t bytes) {
  if (bytes == 0) return nullptr;
  const abi::MemoryInfo* device;
  check(ort.GetTensorMemoryInfo(input_value(0), &device));
  if (!allocator_) check(ort.KernelContext_GetAllocator(context_, device, &allocator_));
  void*& buffer = scratch_.emplace_back();
  // A scratch buffer is tied to the stream, so other streams cannot be given it while our kernels
  // are still running. Old runtimes assume that whoever asks for one has a stream.
  check(cuda_stream() ? ort.KernelContext_GetScratchBuffer(context_, device, bytes, &buffer)
                      : ort.AllocatorAlloc(allocator_, bytes, &buffer));
  if (!buffer) throw std::runtime_error("cannot allocate " + std::to_string(bytes) + " bytes");
  return buffer;
}

void* Call::data_of(const abi::Value* value) {
  void* data;
  check(ort.GetTensorMutableData(const_cast<abi::Value*>(value), &data));
  return data;
}

Shape Call::shape_of(const abi::Value* value) {
  abi::ShapeInfo* info;
  check(ort.GetTensorTypeAndShape(value, &info));
  const std::unique_ptr<abi::ShapeInfo, void (*)(abi::ShapeInfo*)> owner(info,
                                                                         ort.ReleaseTensorTypeAndShapeInfo);
  size_t rank;
  check(ort.GetDimensionsCount(info, &rank));
  Shape shape(rank);
  check(ort.GetDimensions(info, shape.data(), rank));
  return shape;
}

}  // namespace gf
