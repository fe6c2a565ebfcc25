// Matrix NMS: no candidate is removed, but each one's score decays with its overlaps with better ones.
//
// Each row's decayed scores are written in the order of its candidates, with NaN after the last. An
// image's rows then form one long row, which is ranked again.
#pragma once

#include "declarations.h"
#include "detection/nms/problem.h"

namespace gf::matrix_nms {

// How much a better box counts against a candidate. It counts less if it is `crowded` itself, that is,
// by its own greatest overlap with a still better box. The least Decay over the better boxes applies.
struct LinearDecay {
  static constexpr float kNone = 1;

  GF_HOST_DEVICE float operator()(float overlap, float crowded) const {
    return static_cast<float>((1.0 - overlap) / (1.0 - crowded));
  }
  GF_HOST_DEVICE float factor(float least) const { return least; }
};

struct GaussianDecay {
  static constexpr float kNone = 0;
  float sigma;

  GF_HOST_DEVICE float operator()(float overlap, float crowded) const {
    return (crowded * crowded - overlap * overlap) * sigma;
  }
  GF_HOST_DEVICE float factor(float least) const { return nms::exact_exp(least); }
};

// A `number` that is NaN changes nothing.
GF_HOST_DEVICE float raised_to(float most, float number) { return most < number ? number : most; }
GF_HOST_DEVICE float lowered_to(float least, float number) { return number < least ? number : least; }

struct MatrixNms : declared::MatrixNms {
  nms::Problem problem;

  void prepare() { problem = nms::problem_of(*this, scores, box_count, 4); }

  ScoreRows image_rows(const float* decayed) const {
    return {decayed, images, problem.rows.classes * problem.rows.limit, post_threshold,
            problem.max_detections};
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::matrix_nms
