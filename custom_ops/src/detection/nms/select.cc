// An image's candidates are visited in one descending order across its classes, and the visit ends
// with the last detection that the image may report. Rows are heaps, so the rest is never sorted.
#include "detection/nms/select.h"

#include <queue>

#include "detection/nms/survivors.h"
#include "detection/ranking/candidates.h"

namespace gf::nms {
namespace {

// Selects the detections of `count` rows that compete for one image's allowance.
template <class Figure>
void select_among(const Problem& problem, int32_t first_row, int32_t count, Candidates* candidates,
                  Keys* selected) {
  std::vector<Survivors<Figure>> survivors(count, Survivors<Figure>(problem));
  std::priority_queue<std::pair<SortKey, int32_t>> leaders;  // the best unvisited candidate of each row
  auto is_open = [&](int32_t row) {
    return !candidates[row].empty() && static_cast<int32_t>(selected[row].size()) < problem.max_of_row;
  };
  auto enqueue = [&](int32_t row) {
    if (is_open(row)) leaders.emplace(candidates[row].best(), row);
  };
  for (int32_t row = first_row; row < first_row + count; ++row) enqueue(row);

  int32_t allowance = problem.max_detections;
  while (!leaders.empty() && allowance > 0) {
    const int32_t row = leaders.top().second;
    leaders.pop();
    const SortKey runner_up = leaders.empty() ? 0 : leaders.top().first;
    while (allowance > 0 && is_open(row) && candidates[row].best() > runner_up) {
      const SortKey key = candidates[row].pop();
      if (!survivors[row - first_row].admit(problem, problem.figure<Figure>(row, key))) continue;
      selected[row].push_back(key);
      --allowance;
    }
    enqueue(row);
  }
}

}  // namespace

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

}  // namespace gf::nms
