// The function that onnxruntime looks for. Exactly one source file of a library includes this.
#pragma once

#include "graphferry/registration.h"

namespace gf {

static std::map<std::string, abi::Domain*> create_domains(std::vector<const RegisteredOp*> ops) {
  for (const RegisteredOp& op : registered_ops()) ops.push_back(&op);
  std::map<std::string, abi::Domain*> domains;
  for (const RegisteredOp* op : ops) {
    abi::Domain*& domain = domains[op->domain];
    if (!domain) check(ort.CreateCustomOpDomain(op->domain, &domain));
    check(ort.CustomOpDomain_Add(domain, op));
  }
  return domains;
}

static abi::Status* refuse_old_runtime(const abi::ApiBase* base) {
  const abi::Slot first = *reinterpret_cast<const abi::Slot*>(base->GetApi(1));
  const auto create_status = reinterpret_cast<decltype(abi::Api::CreateStatus)>(first);
  return create_status(abi::kFail, "graphferry's custom ops need onnxruntime 1.18 or later");
}

GF_EXPORT abi::Status* RegisterCustomOps(abi::SessionOptions* options, const abi::ApiBase* base) {
  const abi::Table* table = base->GetApi(abi::kApiVersion);
  if (!table) return refuse_old_runtime(base);
  [[maybe_unused]] static const bool bound = (ort.bind(table), true);
  return guarded("graphferry", [&] {
    Offer& offer = current_offer();
    const std::lock_guard<std::mutex> held(offer.mutex);
    if (offer.domains.empty()) offer.domains = create_domains(offer.more_ops);
    for (const auto& [name, domain] : offer.domains) check(ort.AddCustomOpDomain(options, domain));
  });
}

}  // namespace gf
