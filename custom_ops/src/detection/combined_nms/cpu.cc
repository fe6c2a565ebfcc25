#include <functional>

#include "detection/combined_nms/op.h"
#include "detection/nms/select.h"

namespace gf::combined_nms {
namespace {

// A band of boxes at a time, whose scores stay in the cache until every class has had its own.
const float* arranged_scores(CpuCall& call, const CombinedNms& op) {
  constexpr int32_t kBand = 64;
  float* by_class = call.scratch<float>(op.score_total());
  const int32_t bands = (op.box_count + kBand - 1) / kBand;
  call.parallel_for(op.images * bands, int64_t{kBand} * op.classes, [&](int32_t task) {
    const int32_t image = task / bands, begin = task % bands * kBand,
                  end = std::min(begin + kBand, op.box_count);
    for (int32_t label = 0; label < op.classes; ++label) {
      for (int32_t box = begin; box < end; ++box) op.arrange(image, label, box, by_class);
    }
  });
  return by_class;
}

const Registration<CombinedNms> registration;

}  // namespace

void CombinedNms::run(CpuCall& call) {
  allocate_outputs(call, slots);
  float* mended = call.scratch<float>(int64_t{4} * box_total());
  call.parallel_for(box_total(), 4, [&](int32_t index) { mend(index, mended); });
  const std::vector<int32_t> first = starts();
  const nms::Problem whole =
      problem(arranged_scores(call, *this), mended, first.empty() ? nullptr : first.data());

  std::vector<nms::Keys> by_image(images);
  int32_t row = 0;
  for (const nms::Keys& keys : nms::select(call, whole)) {
    nms::Keys& own = by_image[row++ / classes];
    own.insert(own.end(), keys.begin(), keys.end());
  }
  for (int32_t image = 0; image < images; ++image) {
    nms::Keys& keys = by_image[image];
    std::sort(keys.begin(), keys.end(), std::greater());
    counts[image] = static_cast<int32_t>(keys.size());
    for (int32_t i = 0; i < counts[image]; ++i) write(image * slots + i, whole, keys[i]);
    for (int32_t i = counts[image]; i < slots; ++i) clear(image * slots + i);
  }
}

}  // namespace gf::combined_nms
