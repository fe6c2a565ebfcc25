// Decay never raises a key, so a candidate need catch up on it only when it reaches the top of the heap.
#include "detection/soft_nms/op.h"

namespace gf::soft_nms {
namespace {

struct Progress {
  float score;
  int32_t turns;  // that the score reflects
};

const Registration<SoftNms> registration;

}  // namespace

void SoftNms::run(CpuCall& call) {
  allocate_outputs(call, slots);
  Progress* progress = call.scratch<Progress>(box_count);
  std::vector<SortKey> heap;
  for (int32_t i = 0; i < box_count; ++i) {
    progress[i] = {scores[i], 0};
    if (is_candidate(scores[i])) heap.push_back(key(i, scores[i]));
  }
  std::make_heap(heap.begin(), heap.end());

  std::vector<Box> kept;
  int32_t turn = 0;
  while (turn < slots && !heap.empty()) {
    std::pop_heap(heap.begin(), heap.end());
    const int32_t index = index_of(heap.back());
    const Box own = box(index);
    auto& [score, turns] = progress[index];
    for (; turns < turn && is_candidate(score); ++turns) score = decayed(score, overlap(kept[turns], own, 0));

    if (is_candidate(score) && key(index, score) != heap.back()) {
      heap.back() = key(index, score);
      std::push_heap(heap.begin(), heap.end());
      continue;
    }
    heap.pop_back();
    if (!is_candidate(score)) continue;
    kept.push_back(own);
    indices[turn] = index, kept_scores[turn++] = score;
  }
  count[0] = turn;
  for (; turn < slots; ++turn) indices[turn] = 0, kept_scores[turn] = 0;
}

}  // namespace gf::soft_nms
