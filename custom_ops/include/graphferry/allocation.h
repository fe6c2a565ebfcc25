// Learns which kernels ever ask for their outputs, so that one that never does is not run on null pointers.
//
// A template is instantiated only if some code uses it. So a flag that an instantiation raises, as the
// library loads, shows before the first run whether that code exists.
#pragma once

#include "graphferry/portability.h"

namespace gf {

template <class... Key>
struct GF_LOCAL Use {
  static inline bool exists = false;
  static inline const bool raised = (exists = true);

  static void note() { static_cast<void>(&raised); }
};

struct OutputByPosition;  // the key of `Call::output`, which does not know its op

}  // namespace gf
