// An image's candidates are visited in one descending order across its classes, and the visit ends
// with the last detection that the image may report. Rows are heaps, so the rest is never sorted.
#include <queue>

#include "multiclass_nms/op.h"
#include "nms/survivors.h"
#include "ranking/candidates.h"

namespace gf::multiclass_nms {
namespace {

using Keys = std::vector<SortKey>;

// Selects the detections of `count` rows that compete for one image's allowance.
template <class Figure>
void select_among(const Problem& problem, int32_t first_row, int32_t count, Candidates* candidates,
                  Keys* selected) {
  std::vector<nms::Survivors<Figure>> survivors(count, nms::Survivors<Figure>(problem));
  std::priority_queue<std::pair<SortKey, int32_t>> leaders;  // the best unvisited candidate of each row
  auto enqueue = [&](int32_t row) {
    if (!candidates[row].empty()) leaders.emplace(candidates[row].best(), row);
  };
  for (int32_t row = first_row; row < first_row + count; ++row) enqueue(row);

  int32_t allowance = problem.max_detections;
  while (!leaders.empty() && allowance > 0) {
    const int32_t row = leaders.top().second;
    leaders.pop();
    const SortKey runner_up = leaders.empty() ? 0 : leaders.top().first;
    while (allowance > 0 && !candidates[row].empty() && candidates[row].best() > runner_up) {
      const SortKey key = candidates[row].pop();
      if (!survivors[row - first_row].admit(problem, problem.figure<Figure>(row, key))) continue;
      selected[row].push_back(key);
      --allowance;
    }
    enqueue(row);
  }
}

// The detections of each row, best first.
std::vector<Keys> select(CpuCall& call, const Problem& problem) {
  const ScoreRows& rows = problem.rows;
  if (problem.max_detections == 0) return {};
  SortKey* storage = call.scratch<SortKey>(rows.count * rows.size);
  std::vector<Candidates> candidates(rows.count);
  const auto visit = problem.limits_detections() ? Candidates::Visit::kSome : Candidates::Visit::kAll;
  call.parallel_for(rows.count, rows.size,
                    [&](int32_t row) { candidates[row] = Candidates(rows, row, storage, visit); });

  // With no allowance to share, classes are as independent as images are.
  const int32_t rivals = problem.limits_detections() ? rows.classes : 1;
  std::vector<Keys> selected(rows.count);
  call.parallel_for(rows.count / rivals, int64_t{rivals} * rows.limit * 64, [&](int32_t group) {
    if (problem.has_polygons()) {
      select_among<Polygon>(problem, group * rivals, rivals, candidates.data(), selected.data());
    } else {
      vectorised(
          [&] { select_among<Box>(problem, group * rivals, rivals, candidates.data(), selected.data()); });
    }
  });
  return selected;
}

template <class Op>
void detect(CpuCall& call, Op& op, const Problem& problem) {
  std::vector<Keys> selected = select(call, problem);
  int64_t found = 0;
  for (const Keys& keys : selected) found += keys.size();

  const nms::Detections detections = nms::allocate_detections(op, call, found);
  std::fill_n(detections.counts, problem.images, 0);
  int32_t row = 0, position = 0;
  for (Keys& keys : selected) {
    if (problem.reports_in_given_order()) {
      std::sort(keys.begin(), keys.end(), [](SortKey a, SortKey b) { return index_of(a) < index_of(b); });
    }
    for (SortKey key : keys)
      detections.write(position++, problem, row, key, problem.rows.scores[index_of(key)]);
    detections.counts[row++ / problem.rows.classes] += keys.size();
  }
}

const Registration<MulticlassNms> shared_boxes;
const Registration<RegionNms> own_boxes;

}  // namespace

void MulticlassNms::run(CpuCall& call) { detect(call, *this, problem()); }

void RegionNms::run(CpuCall& call) {
  const std::vector<int32_t> first = starts();
  float* padded = call.scratch<float>(padded_size());
  call.parallel_for(longest > 0 ? images * classes : 0, longest, [&](int32_t row) {
    const int32_t image = row / classes, label = row % classes;
    for (int32_t i = 0; i < longest; ++i)
      padded[row * longest + i] = padded_score(first.data(), image, label, i);
  });
  detect(call, *this, problem(padded, first.data()));
}

}  // namespace gf::multiclass_nms
