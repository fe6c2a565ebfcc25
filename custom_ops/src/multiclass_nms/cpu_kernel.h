#pragma once

#include <vector>

#include "call.h"
#include "multiclass_nms/problem.h"

namespace gf::multiclass_nms {

// The detections of each row, best first.
std::vector<std::vector<SortKey>> select_on_cpu(const Problem& problem, Call& call);

}  // namespace gf::multiclass_nms
