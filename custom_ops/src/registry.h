// Turns a C++ class into onnxruntime ops. The class provides:
//
//   static constexpr const char* kName;
//   static constexpr int kInputs[], kOutputs[];   element types
//   explicit Op(const Attributes&);
//   void run_cpu(Call&) const;
//   void run_cuda(Call&) const;                   if GF_WITH_CUDA is defined
//
// and is announced by one variable at namespace scope: `const Registration<Op> registration;`.
#pragma once

#include <climits>
#include <iterator>
#include <string>
#include <vector>

#include "call.h"

namespace gf {

struct RegisteredOp : abi::CustomOp {
  const char* provider;
};

inline std::vector<RegisteredOp>& registered_ops() {
  static std::vector<RegisteredOp> ops;
  return ops;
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

template <class Op>
class Registration {
 public:
  Registration() {
    add<&Op::run_cpu>("CPUExecutionProvider");
#ifdef GF_WITH_CUDA
    add<&Op::run_cuda>("CUDAExecutionProvider");
#endif
  }

 private:
  template <void (Op::*run)(Call&) const>
  static void add(const char* provider) {
    using Self = const abi::CustomOp*;
    RegisteredOp& op = registered_ops().emplace_back();
    op.provider = provider;
    op.version = abi::kCustomOpVersion;
    op.GetName = [](Self) { return Op::kName; };
    op.GetExecutionProviderType = [](Self self) { return static_cast<const RegisteredOp*>(self)->provider; };
    op.GetStartVersion = [](Self) { return 1; };
    op.GetEndVersion = [](Self) { return INT_MAX; };

    op.GetInputTypeCount = [](Self) { return std::size(Op::kInputs); };
    op.GetInputType = [](Self, size_t index) { return Op::kInputs[index]; };
    op.GetInputCharacteristic = [](Self, size_t) { return abi::kRequired; };
    op.GetInputMemoryType = [](Self, size_t) { return abi::kProviderMemory; };
    op.GetOutputTypeCount = [](Self) { return std::size(Op::kOutputs); };
    op.GetOutputType = [](Self, size_t index) { return Op::kOutputs[index]; };
    op.GetOutputCharacteristic = [](Self, size_t) { return abi::kRequired; };

    op.CreateKernelV2 = [](Self, const abi::Table*, const abi::KernelInfo* info, void** kernel) {
      return guarded(Op::kName, [&] { *kernel = new Op(Attributes(info)); });
    };
    op.KernelComputeV2 = [](void* kernel, abi::Context* context) {
      return guarded(Op::kName, [&] {
        Call call(context);
        (static_cast<const Op*>(kernel)->*run)(call);
      });
    };
    op.KernelDestroy = [](void* kernel) { delete static_cast<Op*>(kernel); };
  }
};

}  // namespace gf
