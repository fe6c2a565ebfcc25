#pragma once

#include "declarations.h"  // written from plugin.py

// It inherits epsilon, x, gain, rows, columns and y. By the time it runs, the shapes have been checked.
struct RmsNorm : gf::declared::RmsNorm {
  void prepare() const { gf::require(epsilon >= 0, "epsilon must not be negative"); }

  GF_HOST_DEVICE float scale(float sum_of_squares) const {
    return 1 / sqrtf(sum_of_squares / columns + epsilon);
  }

  void run(gf::CpuCall& call);
  void run(gf::CudaCall& call);
};
