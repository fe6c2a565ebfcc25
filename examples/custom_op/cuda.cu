#include "graphferry/cuda.h"
#include "rms_norm.h"

// A block for each row.
static __global__ void normalise_rows(RmsNorm op) {
  __shared__ float sums[gf::kThreads];
  const int32_t thread = threadIdx.x, first = blockIdx.x * op.columns;

  sums[thread] = 0;
  for (int32_t i = thread; i < op.columns; i += gf::kThreads)
    sums[thread] += op.x[first + i] * op.x[first + i];
  __syncthreads();
  for (int32_t gap = gf::kThreads / 2; gap > 0; gap /= 2) {
    if (thread < gap) sums[thread] += sums[thread + gap];
    __syncthreads();
  }

  const float factor = op.scale(sums[0]);
  for (int32_t i = thread; i < op.columns; i += gf::kThreads)
    op.y[first + i] = op.x[first + i] * factor * op.gain[i];
}

void RmsNorm::run(gf::CudaCall& call) {
  allocate_outputs(call);
  gf::launch(call, normalise_rows, rows, *this);
}
