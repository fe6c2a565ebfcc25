// One pass over the pairs of a row, with no matrix: by a box's turn, all better boxes have had theirs,
// so its crowding is final.
#include "detection/matrix_nms/op.h"
#include "detection/ranking/candidates.h"

namespace gf::matrix_nms {
namespace {

template <class Decay>
void decay_row(const nms::Problem& problem, Decay decay, int32_t row, const SortKey* keys, int32_t size,
               float* __restrict least) {
  std::vector<float> columns(size_t{6} * size);
  float *left = columns.data(), *top = left + size, *right = top + size, *bottom = right + size;
  float *area = bottom + size, *__restrict crowded = area + size;
  for (int32_t i = 0; i < size; ++i) {
    const Box box = problem.figure<Box>(row, keys[i]);
    left[i] = box.left, top[i] = box.top, right[i] = box.right, bottom[i] = box.bottom, area[i] = box.area;
    least[i] = Decay::kNone;
  }

  auto box = [=](int32_t i) { return Box{left[i], top[i], right[i], bottom[i], area[i]}; };
  const float margin = problem.margin;
  for (int32_t turn = 0; turn < size; ++turn) {
    const Box better = box(turn);
    const float own_crowding = crowded[turn];
#pragma GCC ivdep
    for (int32_t i = turn + 1; i < size; ++i) {
      const float shared = overlap(better, box(i), margin);
      crowded[i] = raised_to(crowded[i], shared);
      least[i] = lowered_to(least[i], decay(shared, own_crowding));
    }
    least[turn] = decay.factor(least[turn]) * problem.rows.scores[index_of(keys[turn])];
  }
}

const Registration<MatrixNms> registration;

}  // namespace

void MatrixNms::run(CpuCall& call) {
  const ScoreRows& rows = problem.rows;
  SortKey* storage = call.scratch<SortKey>(rows.count * rows.size);
  SortKey* ranked = call.scratch<SortKey>(rows.count * rows.limit);
  float* decayed = call.scratch<float>(rows.count * rows.limit);
  call.parallel_for(rows.count, rows.size + int64_t{rows.limit} * 64, [&](int32_t row) {
    Candidates candidates(rows, row, storage, Candidates::Visit::kAll);
    const int32_t size = candidates.size();
    SortKey* keys = ranked + row * rows.limit;
    float* own = decayed + row * rows.limit;
    std::generate_n(keys, size, [&] { return candidates.pop(); });
    std::fill(own + size, own + rows.limit, NAN);
    vectorised([&] {
      use_gaussian ? decay_row(problem, GaussianDecay{gaussian_sigma}, row, keys, size, own)
                   : decay_row(problem, LinearDecay{}, row, keys, size, own);
    });
  });

  const ScoreRows merged = image_rows(decayed);
  std::vector<Candidates> best(images);
  call.parallel_for(images, merged.size, [&](int32_t image) {
    best[image] = Candidates(merged, image, storage, Candidates::Visit::kAll);
  });
  int64_t found = 0;
  for (const Candidates& own : best) found += own.size();

  const nms::Detections outputs = nms::allocate_detections(*this, call, found);
  for (int32_t image = 0, position = 0; image < images; ++image) {
    counts[image] = best[image].size();
    while (!best[image].empty()) {
      const int32_t place = index_of(best[image].pop());
      outputs.write(position++, problem, place / rows.limit, ranked[place], decayed[place]);
    }
  }
}

}  // namespace gf::matrix_nms
