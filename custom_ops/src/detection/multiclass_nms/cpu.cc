#include "detection/multiclass_nms/op.h"
#include "detection/nms/select.h"

namespace gf::multiclass_nms {
namespace {

using nms::Keys;

template <class Op>
void detect(CpuCall& call, Op& op, const Problem& problem) {
  std::vector<Keys> selected = nms::select(call, problem);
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
