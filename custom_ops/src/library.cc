// The library's entry points.
#include "portability.h"
#include "registry.h"

namespace gf {
namespace {

// One for the process: sessions only borrow it.
abi::Domain* create_domain() {
  abi::Domain* domain;
  check(ort.CreateCustomOpDomain("graphferry", &domain));
  for (const RegisteredOp& op : registered_ops()) check(ort.CustomOpDomain_Add(domain, &op));
  return domain;
}

abi::Status* refuse_old_runtime(const abi::ApiBase* base) {
  const abi::Slot first = *reinterpret_cast<const abi::Slot*>(base->GetApi(1));
  const auto create_status = reinterpret_cast<decltype(abi::Api::CreateStatus)>(first);
  return create_status(abi::kFail, "graphferry's custom ops need onnxruntime 1.18 or later");
}

}  // namespace

GF_EXPORT abi::Status* RegisterCustomOps(abi::SessionOptions* options, const abi::ApiBase* base) {
  const abi::Table* table = base->GetApi(abi::kApiVersion);
  if (!table) return refuse_old_runtime(base);
  [[maybe_unused]] static const bool bound = (ort.bind(table), true);
  return guarded("graphferry", [&] {
    static abi::Domain* const domain = create_domain();
    check(ort.AddCustomOpDomain(options, domain));
  });
}

GF_EXPORT const char* gf_describe_build() {
#ifdef GF_WITH_CUDA
  return "CPU (" GF_COMPILER ") and CUDA (nvcc " GF_CUDA_VERSION ", architectures " GF_CUDA_ARCHITECTURES ")";
#else
  return "CPU only (" GF_COMPILER ")";
#endif
}

}  // namespace gf
