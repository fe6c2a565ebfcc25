// Greedy suppression with CUDA.
#pragma once

#include "detection/nms/problem.h"
#include "detection/ranking/lists.h"

namespace gf::nms {

// A candidate with this key takes no part.
constexpr SortKey kWithdrawn = 0;

// Cuts each row's candidates down to the survivors that its limits allow.
void suppress(CudaCall& call, const Problem& problem, const Lists& candidates);

}  // namespace gf::nms
