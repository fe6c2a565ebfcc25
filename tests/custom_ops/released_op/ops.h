// Ops as users write them against the released headers, with every name that they may rely on.
// The files here are frozen: if one stops compiling, repair the headers. Add to them as the headers grow.
#pragma once

#include <declarations.h>

#include "graphferry/call.h"
#include "graphferry/declaration.h"
#include "graphferry/portability.h"
#include "graphferry/registration.h"
#include "graphferry/runtime.h"
#include "graphferry/strings.h"

template <class T>
struct KeepAbove : gf::declared::KeepAbove<T> {
  void prepare() const { gf::require(this->step > 0, "step must be positive"); }

  void run(gf::CpuCall& call);
  void run(gf::CudaCall& call);
};

struct Echo : gf::declared::Echo {
  void run(gf::CpuCall& call);
};

template <class T>
GF_HOST_DEVICE bool is_above(T value, float floor, bool strict) {
  return strict ? value > floor : value >= floor;
}
