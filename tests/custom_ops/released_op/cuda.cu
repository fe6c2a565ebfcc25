#include "graphferry/cuda.h"
#include "ops.h"

static_assert(gf::kThreads == 256, "kernels size their shared memory and their sums by it");

template <class T>
static __global__ void count_above(const T* x, int64_t size, const float* floor, int32_t* found) {
  const int64_t i = gf::thread_index();
  if (i < size && is_above(x[i], *floor, true)) atomicAdd(found, 1);
}

template <class T>
void KeepAbove<T>::run(gf::CudaCall& call) {
  const cudaStream_t stream = gf::stream_of(call);
  gf::require(static_cast<void*>(stream) == call.stream(), "there is one stream");
  const int64_t size = gf::divide_up(int64_t{this->rows} * this->columns, this->step);
  const float* floor = gf::upload(call, std::vector<float>{this->floor});
  int32_t* found = call.scratch<int32_t>(1);
  const int32_t zero = 0;
  gf::check_cuda(cudaMemcpyAsync(found, &zero, sizeof zero, cudaMemcpyHostToDevice, stream));
  gf::launch(call, count_above<T>, gf::blocks_for(size), this->x, size, floor, found);
  this->allocate_outputs(call, gf::fetch(call, found));
}

template void KeepAbove<float>::run(gf::CudaCall&);
template void KeepAbove<double>::run(gf::CudaCall&);
