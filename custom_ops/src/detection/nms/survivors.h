// The survivors of one row, on the CPU.
#pragma once

#include <algorithm>
#include <vector>

#include "detection/nms/problem.h"

namespace gf::nms {

template <class Figure>
class FigureSet {
 public:
  void add(const Figure& figure) { figures_.push_back(figure); }

  bool suppresses(const Problem& problem, const Figure& candidate, float threshold) const {
    return std::any_of(figures_.begin(), figures_.end(), [&](const Figure& figure) {
      return problem.suppresses(figure, candidate, threshold);
    });
  }

 private:
  std::vector<Figure> figures_;
};

// Boxes are laid out so that a candidate is compared with several at once.
template <>
class FigureSet<Box> {
 public:
  void add(const Box& box) {
    const int lane = count_++ % kLanes;
    if (lane == 0) packs_.emplace_back();
    packs_.back().fill_from(lane, box);
  }

  bool suppresses(const Problem& problem, Box candidate, float threshold) const {
    for (const Pack& pack : packs_) {
      int count = 0;
      for (int i = 0; i < kLanes; ++i) count += problem.suppresses(pack[i], candidate, threshold);
      if (count != 0) return true;
    }
    return false;
  }

 private:
  static constexpr int kLanes = 16;

  struct Pack {
    float left[kLanes], top[kLanes], right[kLanes], bottom[kLanes], area[kLanes];

    // Spare lanes repeat the newest box, which changes no answer and needs no mask.
    void fill_from(int lane, const Box& box) {
      for (int i = lane; i < kLanes; ++i) {
        left[i] = box.left, top[i] = box.top, right[i] = box.right, bottom[i] = box.bottom,
        area[i] = box.area;
      }
    }

    Box operator[](int i) const { return {left[i], top[i], right[i], bottom[i], area[i]}; }
  };

  std::vector<Pack> packs_;
  int32_t count_ = 0;
};

template <class Figure>
class Survivors {
 public:
  explicit Survivors(const Problem& problem) : threshold_(problem.overlap_threshold) {}

  // Adds the candidate unless an earlier one suppresses it.
  bool admit(const Problem& problem, const Figure& candidate) {
    if (figures_.suppresses(problem, candidate, threshold_)) return false;
    figures_.add(candidate);
    threshold_ = problem.tighten(threshold_);
    return true;
  }

 private:
  FigureSet<Figure> figures_;
  float threshold_;
};

}  // namespace gf::nms
