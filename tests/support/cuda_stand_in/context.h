// What every call of the runtime goes through: one lock, the state of the context, and the last error.
#pragma once

#include <cstdio>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "counters.h"

using Work = std::function<void()>;

inline std::mutex runtime_lock;
inline Error sticky_error;
inline thread_local Error last_error;
inline thread_local int current_card;
inline thread_local std::vector<Work>* due_callbacks;

inline Error context_error() {
  if (driver_version() < 13000) return kInsufficientDriver;
  return cards() ? sticky_error : kNoDevice;
}

template <typename Body>
Error call(Body body) {
  std::vector<Work> callbacks;
  Error error;
  {
    std::lock_guard held(runtime_lock);
    due_callbacks = &callbacks;
    error = context_error();
    if (!error) error = body();
  }
  for (auto& callback : callbacks) callback();  // outside the lock, since they take onnxruntime's
  if (error) last_error = error;
  return error;
}

// Callers may swallow an error, so it is also counted and printed.
inline Error misuse(Error error, const char* what) {
  count(kMisuses);
  std::fprintf(stderr, "CUDA stand-in: %s\n", what);
  return error;
}

extern "C" {

void stand_in_count(int counter, long amount) {
  std::lock_guard held(runtime_lock);
  count(counter, amount);
}

Error cudaPeekAtLastError() { return context_error() ? context_error() : last_error; }

Error cudaGetLastError() {
  Error error = cudaPeekAtLastError();
  last_error = kSuccess;
  return error;
}
}

struct Explanation {
  const char *name, *text;
};

inline Explanation explain(Error error) {
  switch (error) {
    case kSuccess:
      return {"cudaSuccess", "no error"};
    case kInvalidValue:
      return {"cudaErrorInvalidValue", "invalid argument"};
    case kOutOfMemory:
      return {"cudaErrorMemoryAllocation", "out of memory"};
    case kInvalidConfiguration:
      return {"cudaErrorInvalidConfiguration", "invalid configuration argument"};
    case kInsufficientDriver:
      return {"cudaErrorInsufficientDriver", "CUDA driver version is insufficient for CUDA runtime version"};
    case kNoDevice:
      return {"cudaErrorNoDevice", "no CUDA-capable device is detected"};
    case kInvalidDevice:
      return {"cudaErrorInvalidDevice", "invalid device ordinal"};
    case kNoKernelImage:
      return {"cudaErrorNoKernelImageForDevice", "no kernel image is available for execution on the device"};
    case kInvalidHandle:
      return {"cudaErrorInvalidResourceHandle", "invalid resource handle"};
    case kIllegalState:
      return {"cudaErrorIllegalState", "the operation cannot be performed in the present state"};
    case kIllegalAddress:
      return {"cudaErrorIllegalAddress", "an illegal memory access was encountered"};
    case kNotWhileCapturing:
      return {"cudaErrorStreamCaptureUnsupported", "operation not permitted when stream is capturing"};
    case kCaptureInvalidated:
      return {"cudaErrorStreamCaptureInvalidated", "operation failed due to a previous error during capture"};
    case kCaptureWrongThread:
      return {"cudaErrorStreamCaptureWrongThread",
              "attempt to terminate a thread-local capture sequence from another thread"};
  }
  return {"cudaErrorUnknown", "unknown error"};
}

extern "C" const char* cudaGetErrorName(Error error) { return explain(error).name; }
extern "C" const char* cudaGetErrorString(Error error) { return explain(error).text; }
