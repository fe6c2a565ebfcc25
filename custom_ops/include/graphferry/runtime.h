// Calls into onnxruntime, and errors on their way to and from it.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>

#include "graphferry/ort_abi.h"
#include "graphferry/portability.h"

namespace gf {

GF_LOCAL inline abi::Api ort;  // bound when the library is first registered

// The model or the request is at fault. Callers see INVALID_ARGUMENT.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool condition, const char* otherwise) {
  if (!condition) throw Refusal(otherwise);
}

// Throws if a call into onnxruntime failed.
inline void check(abi::Status* status) {
  if (!status) return;
  const std::unique_ptr<abi::Status, void (*)(abi::Status*)> owner(status, ort.ReleaseStatus);
  throw std::runtime_error(ort.GetErrorMessage(status));
}

inline bool failed(abi::Status* status) {
  if (!status) return false;
  ort.ReleaseStatus(status);
  return true;
}

// No exception may cross the C ABI.
template <class Action>
abi::Status* guarded(const char* subject, Action action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    const int code = dynamic_cast<const Refusal*>(&error) ? abi::kInvalidArgument : abi::kFail;
    return ort.CreateStatus(code, (std::string(subject) + ": " + error.what()).c_str());
  }
}

}  // namespace gf
