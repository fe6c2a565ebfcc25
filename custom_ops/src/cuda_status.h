// For host code that calls CUDA launch functions, which return a cudaError_t as an int.
#pragma once

namespace gf {

// Throws unless `status` is cudaSuccess.
void check_cuda(int status);

}  // namespace gf
