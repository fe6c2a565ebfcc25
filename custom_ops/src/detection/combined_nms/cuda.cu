// The outputs' sizes follow from the limits, so the host never waits.
//
//   arrange_inputs  a thread for each score, and for each box
//   report          a block for each image: a survivor's slot is its rank, by bisecting every row
#include "detection/combined_nms/op.h"
#include "detection/nms/suppress.h"

namespace gf::combined_nms {
namespace {

__global__ void arrange_inputs(CombinedNms op, float* by_class, float* mended) {
  if (thread_index() < op.box_total()) op.mend(thread_index(), mended);
  if (thread_index() >= op.score_total()) return;
  const int32_t i = thread_index(), row = i / op.box_count;
  op.arrange(row / op.classes, row % op.classes, i % op.box_count, by_class);
}

__global__ void report(CombinedNms op, nms::Problem problem, Lists survivors) {
  const int32_t image = blockIdx.x, first = image * op.classes;
  int32_t total = 0;
  for (int32_t row = first; row < first + op.classes; ++row) {
    // The rows are dealt round the threads as one list, since most are short.
    const int32_t own = (static_cast<int32_t>(threadIdx.x) + kThreads - total % kThreads) % kThreads;
    for (int32_t i = own; i < survivors.sizes[row]; i += kThreads) {
      const int32_t rank = survivors.rank(survivors[row][i], first, op.classes, op.slots);
      if (rank < op.slots) op.write(image * op.slots + rank, problem, survivors[row][i]);
    }
    total += survivors.sizes[row];
  }
  for (int32_t slot = total + threadIdx.x; slot < op.slots; slot += kThreads)
    op.clear(image * op.slots + slot);
  if (threadIdx.x == 0) op.counts[image] = min(total, op.slots);
}

}  // namespace

void CombinedNms::run(CudaCall& call) {
  allocate_outputs(call, slots);
  float *by_class = call.scratch<float>(score_total()),
        *mended = call.scratch<float>(int64_t{4} * box_total());
  launch(call, arrange_inputs, blocks_for(std::max(score_total(), box_total())), *this, by_class, mended);
  const nms::Problem whole = problem(by_class, mended, upload(call, starts()));
  const Lists lists = rank_rows(call, whole.rows);
  nms::suppress(call, whole, lists);
  launch(call, report, images, *this, whole, lists);
}

}  // namespace gf::combined_nms
