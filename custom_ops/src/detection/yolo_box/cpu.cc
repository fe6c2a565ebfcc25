// Where few cells are confident, only their classes are read; otherwise whole channels are, in vectors.
#include <cstring>

#include "detection/yolo_box/op.h"

namespace gf::yolo_box {
namespace {

constexpr int32_t kCellsInTask = 64;
constexpr int kAhead = 4;  // channels lie too far apart for the processor to see the next one coming

// The sigmoids of `count` logits, each good to about a part in a million unless it is below 1e-37. Unlike
// expf this vectorises. It takes three short loops, whose turns the processor overlaps better than one's.
void sigmoids(const float* logits, int32_t count, float* __restrict out) {
  constexpr float kRounder = 12582912 + 127;  // adding it leaves a float's biased exponent in the low bits
  float powers[kCellsInTask];
  for (int32_t i = 0; i < count; ++i) out[i] = std::min(std::max(-logits[i], -87.0f), 88.0f);
  for (int32_t i = 0; i < count; ++i) {
    const float shifted = out[i] * 1.44269504f + kRounder, octaves = shifted - kRounder;
    out[i] = out[i] - octaves * 0.693359375f + octaves * 2.12194440e-4f;  // log(2) in two parts
    uint32_t bits;
    std::memcpy(&bits, &shifted, sizeof bits);
    bits <<= 23;
    std::memcpy(&powers[i], &bits, sizeof bits);
  }
  for (int32_t i = 0; i < count; ++i) {
    const float rest = out[i], square = rest * rest;
    const float tail = (1.0f / 24 + rest * (1.0f / 120)) + square * (1.0f / 720);
    const float series = (1 + rest) + square * (0.5f + rest * (1.0f / 6)) + square * square * tail;
    out[i] = 1 / (1 + series * powers[i]);
  }
}

void decode_cells(const YoloBox op, int32_t plane, int32_t begin, int32_t count) {
  float confidences[kCellsInTask];
  int32_t confident = 0;
  for (int32_t i = 0; i < count; ++i) {
    confidences[i] = op.confidence(plane, begin + i);
    confident += !op.is_doubtful(confidences[i]);
    op.write_box(plane, begin + i, confidences[i]);
  }

  const int64_t classes = op.class_num, stride = op.cells();
  const float* logits = op.channel(plane, 5) + begin;
  float* scores = op.scores + (plane * stride + begin) * classes;
  if (confident < count / 8) {
    std::fill_n(scores, count * classes, 0);
    for (int32_t i = 0; i < count; ++i, scores += classes) {
      if (op.is_doubtful(confidences[i])) continue;
      for (int64_t label = 0; label < classes; ++label)
        scores[label] = confidences[i] * sigmoid(logits[label * stride + i]);
    }
    return;
  }
  for (int64_t label = 0; label < classes; ++label, logits += stride) {
    for (int32_t i = 0; i < count && label + kAhead < classes; i += 16)
      prefetch(logits + kAhead * stride + i);
    float column[kCellsInTask];
    sigmoids(logits, count, column);
    for (int32_t i = 0; i < count; ++i)
      column[i] = op.is_doubtful(confidences[i]) ? 0 : confidences[i] * column[i];
    for (int32_t i = 0; i < count; ++i) scores[i * classes + label] = column[i];
  }
}

const Registration<YoloBox> registration;

}  // namespace

void YoloBox::run(CpuCall& call) {
  allocate_outputs(call);
  const int32_t groups = (cells() + kCellsInTask - 1) / kCellsInTask;
  call.parallel_for(images * anchor_count * groups, int64_t{kCellsInTask} * class_num, [&](int32_t task) {
    const int32_t begin = task % groups * kCellsInTask;
    vectorised([&] { decode_cells(*this, task / groups, begin, std::min(kCellsInTask, cells() - begin)); });
  });
}

}  // namespace gf::yolo_box
