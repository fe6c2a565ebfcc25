#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

#include "cuda_status.h"

namespace gf {

void check_cuda(int status) {
  if (status == cudaSuccess) return;
  throw std::runtime_error(std::string("CUDA failed: ") +
                           cudaGetErrorString(static_cast<cudaError_t>(status)));
}

}  // namespace gf
