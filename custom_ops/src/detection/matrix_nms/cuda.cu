// Two passes over the pairs of a row, each with a thread for each candidate, and with no matrix. The
// threads of a block walk the better boxes together, so each is loaded once for a whole warp.
#include "detection/matrix_nms/op.h"
#include "detection/ranking/lists.h"

namespace gf::matrix_nms {
namespace {

// A thread's candidate.
struct Place {
  int64_t index = thread_index();
  int32_t row, rank;

  __device__ explicit Place(const Lists& lists) : row(index / lists.capacity), rank(index % lists.capacity) {}
};

__global__ void find_crowding(nms::Problem problem, Lists ranked, float* crowded) {
  const Place own(ranked);
  if (own.row >= problem.rows.count || own.rank >= ranked.sizes[own.row]) return;
  const Box box = problem.figure<Box>(own.row, ranked[own.row][own.rank]);
  float most = 0;
  for (int32_t i = 0; i < own.rank; ++i) {
    most = raised_to(most, overlap(problem.figure<Box>(own.row, ranked[own.row][i]), box, problem.margin));
  }
  crowded[own.index] = most;
}

template <class Decay>
__global__ void decay_scores(nms::Problem problem, Decay decay, Lists ranked, const float* crowded,
                             float* decayed) {
  const Place own(ranked);
  if (own.row >= problem.rows.count) return;
  decayed[own.index] = NAN;
  if (own.rank >= ranked.sizes[own.row]) return;
  const SortKey key = ranked[own.row][own.rank];
  const Box box = problem.figure<Box>(own.row, key);
  float least = Decay::kNone;
  for (int32_t i = 0; i < own.rank; ++i) {
    const float shared = overlap(problem.figure<Box>(own.row, ranked[own.row][i]), box, problem.margin);
    least = lowered_to(least, decay(shared, crowded[own.index - own.rank + i]));
  }
  decayed[own.index] = decay.factor(least) * problem.rows.scores[index_of(key)];
}

__global__ void write_detections(nms::Problem problem, Lists ranked, const float* decayed, Lists best,
                                 const int32_t* starts, nms::Detections outputs) {
  const int32_t image = blockIdx.x;
  for (int32_t i = threadIdx.x; i < best.sizes[image]; i += kThreads) {
    const int32_t place = index_of(best[image][i]);
    outputs.write(starts[image] + i, problem, place / ranked.capacity, ranked.keys[place], decayed[place]);
  }
  if (threadIdx.x == 0) outputs.counts[image] = best.sizes[image];
}

}  // namespace

void MatrixNms::run(CudaCall& call) {
  const Lists ranked = rank_rows(call, problem.rows);
  const int32_t places = problem.rows.count * ranked.capacity;
  float *crowded = call.scratch<float>(places), *decayed = call.scratch<float>(places);
  launch(call, find_crowding, blocks_for(places), problem, ranked, crowded);
  auto decay_with = [&](auto decay) {
    launch(call, decay_scores<decltype(decay)>, blocks_for(places), problem, decay, ranked, crowded, decayed);
  };
  use_gaussian ? decay_with(GaussianDecay{gaussian_sigma}) : decay_with(LinearDecay{});

  const Lists best = rank_rows(call, image_rows(decayed));
  const int32_t* starts = place_runs(call, best.sizes, images);
  const nms::Detections outputs = nms::allocate_detections(*this, call, fetch(call, starts + images));
  launch(call, write_detections, images, problem, ranked, decayed, best, starts, outputs);
}

}  // namespace gf::matrix_nms
