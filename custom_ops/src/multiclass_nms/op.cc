// MulticlassNms: checks attributes and shapes, and hands the problem to a kernel.
#include <algorithm>

#include "cuda_status.h"
#include "multiclass_nms/cpu_kernel.h"
#include "multiclass_nms/cuda_kernel.h"
#include "registry.h"

namespace gf::multiclass_nms {
namespace {

constexpr int64_t kMaxScores = 1 << 30;  // so that int32 indices have room to step past the end
constexpr int64_t kMaxImages = 1 << 20;  // or an empty tensor could ask for gigabytes of counts

void check_shapes(const Shape& boxes, const Shape& scores) {
  auto refuse = [&](const std::string& reason) {
    throw Refusal(reason + "; got boxes " + to_string(boxes) + " and scores " + to_string(scores));
  };
  if (boxes.size() != 3 || scores.size() != 3 || boxes[0] != scores[0] || boxes[1] != scores[2]) {
    refuse("expected boxes [images, boxes, 4] and scores [images, classes, boxes]");
  }
  if (boxes[2] != 4) refuse("a box must have 4 coordinates (polygons are not supported)");
  if (scores[0] > kMaxImages) refuse("a batch may hold at most " + std::to_string(kMaxImages) + " images");
  // The tensor exists, so unless an axis is 0 its size cannot overflow.
  if (scores[0] && scores[1] && scores[2] && scores[0] * scores[1] * scores[2] > kMaxScores) {
    refuse("a batch may hold at most " + std::to_string(kMaxScores) + " scores");
  }
}

// A negative limit means none.
int32_t capped(int32_t count, int64_t limit) { return limit < 0 ? count : std::min<int64_t>(count, limit); }

class MulticlassNms {
 public:
  static constexpr const char* kName = "MulticlassNms";
  static constexpr int kInputs[] = {abi::kFloat32, abi::kFloat32};
  static constexpr int kOutputs[] = {abi::kFloat32, abi::kInt32, abi::kInt32};

  explicit MulticlassNms(const Attributes& attributes)
      : score_threshold_(attributes.real("score_threshold")),
        nms_threshold_(attributes.real("nms_threshold")),
        nms_eta_(attributes.real("nms_eta")),
        nms_top_k_(attributes.integer("nms_top_k")),
        keep_top_k_(attributes.integer("keep_top_k")),
        normalized_(attributes.integer("normalized")),
        background_label_(attributes.integer("background_label")) {
    if (normalized_ != 0 && normalized_ != 1) throw Refusal("normalized must be 0 or 1");
  }

  void run_cpu(Call& call) const {
    const Problem problem = read_problem(call);
    const auto detections = select_on_cpu(problem, call);
    int64_t total = 0;
    for (const auto& of_row : detections) total += of_row.size();

    const Outputs outputs = allocate_outputs(call, problem, total);
    std::fill_n(outputs.counts, problem.images, 0);
    int64_t position = 0;
    for (int32_t row = 0; row < problem.rows(); ++row) {
      for (SortKey key : detections[row]) write_detection(problem, row, key, outputs, position++);
      outputs.counts[row / problem.classes] += detections[row].size();
    }
  }

#ifdef GF_WITH_CUDA
  void run_cuda(Call& call) const {
    const Problem problem = read_problem(call);
    void* scratch = call.scratch<char>(gf_multiclass_nms_scratch_bytes(&problem));
    int32_t total;
    check_cuda(gf_multiclass_nms_select(&problem, scratch, &total, call.cuda_stream()));
    const Outputs outputs = allocate_outputs(call, problem, total);
    check_cuda(gf_multiclass_nms_write(&problem, scratch, &outputs, call.cuda_stream()));
  }
#endif

 private:
  Problem read_problem(const Call& call) const {
    const auto boxes = call.input<float>(0), scores = call.input<float>(1);
    check_shapes(boxes.shape, scores.shape);
    // Beside an axis of 0 the others can be of any size; kernels see an empty batch as one of no classes.
    const bool empty = std::count(scores.shape.begin(), scores.shape.end(), 0) > 0;

    Problem problem;
    problem.boxes = boxes.data;
    problem.scores = scores.data;
    problem.images = scores.shape[0];
    problem.classes = empty ? 0 : scores.shape[1];
    problem.box_count = empty ? 0 : scores.shape[2];
    problem.background =
        0 <= background_label_ && background_label_ < problem.classes ? background_label_ : -1;
    problem.max_candidates = capped(problem.box_count, nms_top_k_);
    problem.max_detections = capped(problem.classes * problem.max_candidates, keep_top_k_);
    problem.score_threshold = score_threshold_;
    problem.overlap_threshold = nms_threshold_;
    problem.eta = nms_eta_;
    problem.margin = normalized_ ? 0 : 1;
    return problem;
  }

  static Outputs allocate_outputs(Call& call, const Problem& problem, int64_t total) {
    return {call.output<float>(0, {total, kDetectionWidth}), call.output<int32_t>(1, {total, 1}),
            call.output<int32_t>(2, {problem.images})};
  }

  float score_threshold_, nms_threshold_, nms_eta_;
  int64_t nms_top_k_, keep_top_k_, normalized_, background_label_;
};

const Registration<MulticlassNms> registration;

}  // namespace
}  // namespace gf::multiclass_nms
