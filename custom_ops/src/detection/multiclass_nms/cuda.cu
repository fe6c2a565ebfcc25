// After ranking and suppression:
//
//   trim              a thread for each survivor: its rank in the image, by bisecting every row
//   write_detections  a thread for each detection, once the host knows how many there are
#include "detection/multiclass_nms/op.h"
#include "detection/nms/suppress.h"

namespace gf::multiclass_nms {
namespace {

__global__ void pad_scores(RegionNms op, const int32_t* starts, float* padded) {
  if (thread_index() >= op.padded_size()) return;
  const int32_t i = thread_index(), row = i / op.longest;
  padded[i] = op.padded_score(starts, row / op.classes, row % op.classes, i % op.longest);
}

__global__ void trim(Problem problem, Lists survivors, int32_t* sizes) {
  __shared__ int32_t taken;
  const int32_t row = blockIdx.x, classes = problem.rows.classes, limit = problem.max_detections;

  if (threadIdx.x == 0) taken = 0;
  __syncthreads();
  for (int32_t i = threadIdx.x; i < survivors.sizes[row]; i += kThreads) {
    if (survivors.rank(survivors[row][i], row - row % classes, classes, limit) >= limit) break;
    atomicAdd(&taken, 1);
  }
  __syncthreads();
  if (threadIdx.x == 0) sizes[row] = taken;
}

__device__ int32_t count_given_earlier(SortKey key, const SortKey* keys, int32_t size) {
  int32_t earlier = 0;
  for (int32_t i = 0; i < size; ++i) earlier += index_of(keys[i]) < index_of(key);
  return earlier;
}

__global__ void write_detections(Problem problem, Lists survivors, const int32_t* starts,
                                 nms::Detections detections) {
  const int32_t row = blockIdx.x, classes = problem.rows.classes, size = starts[row + 1] - starts[row];
  for (int32_t i = threadIdx.x; i < size; i += kThreads) {
    const SortKey key = survivors[row][i];
    const int32_t place =
        problem.reports_in_given_order() ? count_given_earlier(key, survivors[row], size) : i;
    detections.write(starts[row] + place, problem, row, key, problem.rows.scores[index_of(key)]);
  }
  if (row % classes == 0 && threadIdx.x == 0)
    detections.counts[row / classes] = starts[row + classes] - starts[row];
}

template <class Op>
void detect(CudaCall& call, Op& op, const Problem& problem) {
  const int32_t rows = problem.rows.count;
  const Lists lists = rank_rows(call, problem.rows);
  nms::suppress(call, problem, lists);
  int32_t* sizes = lists.sizes;
  if (problem.limits_detections()) {
    sizes = call.scratch<int32_t>(rows);
    launch(call, trim, rows, problem, lists, sizes);
  }
  const int32_t* starts = place_runs(call, sizes, rows);
  const nms::Detections detections = nms::allocate_detections(op, call, fetch(call, starts + rows));
  launch(call, write_detections, rows, problem, lists, starts, detections);
}

}  // namespace

void MulticlassNms::run(CudaCall& call) { detect(call, *this, problem()); }

void RegionNms::run(CudaCall& call) {
  const int32_t* first = upload(call, starts());
  float* padded = call.scratch<float>(padded_size());
  launch(call, pad_scores, blocks_for(padded_size()), *this, first, padded);
  detect(call, *this, problem(padded, first));
}

}  // namespace gf::multiclass_nms
