// Ranking and suppression are those of multiclass NMS. Between them, a thread decodes each candidate.
#include "detection/generate_proposals/op.h"
#include "detection/nms/suppress.h"

namespace gf::generate_proposals {
namespace {

__global__ void prepare_scores(GenerateProposals op, float* ranked_scores) {
  if (thread_index() < op.images * op.anchor_count)
    ranked_scores[thread_index()] = op.score_to_rank(thread_index());
}

__global__ void decode_candidates(GenerateProposals op, Lists ranked, float* boxes) {
  const int32_t image = thread_index() / ranked.capacity, rank = thread_index() % ranked.capacity;
  if (image >= op.images || rank >= ranked.sizes[image]) return;
  const int32_t index = index_of(ranked[image][rank]);
  if (!op.decode(index, boxes + 4 * index)) ranked[image][rank] = nms::kWithdrawn;
}

__global__ void count_proposals(int32_t images, Lists survivors, int32_t* sizes) {
  if (thread_index() < images) sizes[thread_index()] = max(1, survivors.sizes[thread_index()]);
}

__global__ void write_proposals(GenerateProposals op, Lists survivors, const float* boxes,
                                const int32_t* starts) {
  const int32_t image = blockIdx.x;
  for (int32_t i = threadIdx.x; i < survivors.sizes[image]; i += kThreads) {
    const int32_t index = index_of(survivors[image][i]);
    op.write(starts[image] + i, boxes + 4 * index, op.scores[index]);
  }
  if (threadIdx.x != 0) return;
  if (survivors.sizes[image] == 0) op.write(starts[image], nullptr, 0);
  op.counts[image] = starts[image + 1] - starts[image];
}

}  // namespace

void GenerateProposals::run(CudaCall& call) {
  const int32_t size = images * anchor_count;
  float *ranked_scores = call.scratch<float>(size), *boxes = call.scratch<float>(4 * size);
  const nms::Problem suppression = problem(ranked_scores, boxes);
  launch(call, prepare_scores, blocks_for(size), *this, ranked_scores);
  const Lists lists = rank_rows(call, suppression.rows);
  launch(call, decode_candidates, blocks_for(images * lists.capacity), *this, lists, boxes);
  nms::suppress(call, suppression, lists);

  int32_t* sizes = call.scratch<int32_t>(images);
  launch(call, count_proposals, blocks_for(images), images, lists, sizes);
  const int32_t* starts = place_runs(call, sizes, images);
  allocate_outputs(call, fetch(call, starts + images));
  launch(call, write_proposals, images, *this, lists, boxes, starts);
}

}  // namespace gf::generate_proposals
