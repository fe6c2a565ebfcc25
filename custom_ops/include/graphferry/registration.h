// Turns a struct into onnxruntime ops:
//
//   struct Op : gf::declared::Op {
//     void prepare();            // optional: checks what the declaration cannot say
//     void run(gf::CpuCall&);
//     void run(gf::CudaCall&);   // optional: used if GF_WITH_CUDA is defined
//   };
//   const gf::Registration<Op> registration;
//
// Each call gets a copy of its own, which holds the attributes, the inputs and their sizes. The outputs
// are ready too, unless the kernel must find a size of theirs: it passes that to `allocate_outputs`.
#pragma once

#include <climits>
#include <iterator>
#include <map>
#include <mutex>
#include <type_traits>

#include "graphferry/declaration.h"

namespace gf {

struct RegisteredOp : abi::CustomOp {
  const char* domain;
  const char* provider;
};

GF_LOCAL inline std::vector<RegisteredOp>& registered_ops() {
  static std::vector<RegisteredOp> ops;
  return ops;
}

// What the library gives to the next session that registers it.
struct Offer {
  std::mutex mutex;
  std::vector<const RegisteredOp*> more_ops;    // those that came after the library was loaded
  std::map<std::string, abi::Domain*> domains;  // made when it is empty. Sessions borrow them for good
};

GF_LOCAL inline Offer& current_offer() {
  static Offer offer;
  return offer;
}

// Returns an op with only what all ops have in common.
GF_LOCAL inline RegisteredOp blank_op(const char* domain, const char* provider) {
  using Self = const abi::CustomOp*;
  RegisteredOp op{};
  op.domain = domain;
  op.provider = provider;
  op.version = abi::kCustomOpVersion;
  op.GetExecutionProviderType = [](Self self) { return static_cast<const RegisteredOp*>(self)->provider; };
  op.GetStartVersion = [](Self) { return 1; };
  op.GetEndVersion = [](Self) { return INT_MAX; };
  op.GetInputCharacteristic = [](Self, size_t) { return abi::kRequired; };
  op.GetOutputCharacteristic = [](Self, size_t) { return abi::kRequired; };
  return op;
}

template <class Op, class = void>
constexpr bool kHasCudaKernel = false;
template <class Op>
constexpr bool kHasCudaKernel<Op, std::void_t<decltype(std::declval<Op>().run(std::declval<CudaCall&>()))>> =
    true;

// Declarations that an earlier release wrote lack it.
template <class Op, class = void>
constexpr bool kHasBeforeRun = false;
template <class Op>
constexpr bool kHasBeforeRun<Op, decltype(std::declval<Op>().before_run(std::declval<Call&>()))> = true;

template <class Op>
class Registration {
 public:
  Registration() {
    add<CpuCall>("CPUExecutionProvider");
#ifdef GF_WITH_CUDA
    if constexpr (kHasCudaKernel<Op>) add<CudaCall>("CUDAExecutionProvider");
#endif
  }

 private:
  template <class DeviceCall>
  static void add(const char* provider) {
    using Self = const abi::CustomOp*;
    RegisteredOp& op = registered_ops().emplace_back(blank_op(Op::kDomain, provider));
    op.GetName = [](Self) { return Op::kName; };
    op.GetInputTypeCount = [](Self) { return std::size(Op::kInputs); };
    op.GetInputType = [](Self, size_t index) { return Op::kInputs[index].element; };
    op.GetInputMemoryType = [](Self, size_t index) { return Op::kInputs[index].memory; };
    op.GetOutputTypeCount = [](Self) { return std::size(Op::kOutputs); };
    op.GetOutputType = [](Self, size_t index) { return Op::kOutputs[index]; };

    op.CreateKernelV2 = [](Self, const abi::Table*, const abi::KernelInfo* info, void** kernel) {
      return guarded(Op::kName, [&] {
        Op node{};
        node.read_attributes(Attributes(info));
        *kernel = new Op(node);
      });
    };
    op.KernelComputeV2 = [](void* kernel, abi::Context* context) {
      return guarded(Op::kName, [&] {
        DeviceCall call(context);
        Op copy = *static_cast<const Op*>(kernel);
        copy.read_inputs(call);
        copy.prepare();
        if constexpr (kHasBeforeRun<Op>) copy.before_run(call);
        copy.run(call);
        if (!call.has_outputs())
          throw std::logic_error("the kernel returned without calling allocate_outputs");
      });
    };
    op.KernelDestroy = [](void* kernel) { delete static_cast<Op*>(kernel); };
  }
};

}  // namespace gf
