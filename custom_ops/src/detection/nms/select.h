// Greedy suppression on the CPU.
#pragma once

#include <vector>

#include "detection/nms/problem.h"
#include "graphferry/call.h"

namespace gf::nms {

using Keys = std::vector<SortKey>;

// The detections of each row, best first. It may return no rows if no detection is allowed.
std::vector<Keys> select(CpuCall& call, const Problem& problem);

}  // namespace gf::nms
