// Rectangles at any angle around points of the pixel grid. y grows downwards.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>
#include <vector>

namespace gf::ocr {

struct Point {
  double x, y;

  Point operator+(Point other) const { return {x + other.x, y + other.y}; }
  Point operator-(Point other) const { return {x - other.x, y - other.y}; }
  Point operator*(double factor) const { return {x * factor, y * factor}; }
  bool operator<(Point other) const { return std::pair(x, y) < std::pair(other.x, other.y); }

  double dot(Point other) const { return x * other.x + y * other.y; }
  double cross(Point other) const { return x * other.y - y * other.x; }
  Point truncated() const { return {std::trunc(x), std::trunc(y)}; }
};

using Corners = std::array<Point, 4>;  // top left, top right, bottom right, bottom left

struct Rectangle {
  Corners corners{};
  double short_side = 0, long_side = 0;
};

// Andrew's monotone chain.
inline std::vector<Point> convex_hull(std::vector<Point> points) {
  std::sort(points.begin(), points.end());
  std::vector<Point> hull;
  for (int half = 0; half < 2; ++half) {
    const size_t start = hull.size();
    for (Point point : points) {
      while (hull.size() >= start + 2 && (hull.back() - hull.end()[-2]).cross(point - hull.back()) <= 0) {
        hull.pop_back();
      }
      hull.push_back(point);
    }
    hull.pop_back();
    std::reverse(points.begin(), points.end());
  }
  return hull;
}

// The two corners that are furthest left are the left side.
inline Corners from_top_left(Corners corners) {
  std::sort(corners.begin(), corners.end());
  if (corners[0].y > corners[1].y) std::swap(corners[0], corners[1]);
  if (corners[2].y > corners[3].y) std::swap(corners[2], corners[3]);
  return {corners[0], corners[2], corners[3], corners[1]};
}

// The rectangle of least area has a side along an edge of the hull. Of equal ones, the least turned wins.
// The points are whole numbers and directions are not scaled to length 1, so that ties are exact.
inline Rectangle least_rectangle(std::vector<Point> points) {
  const std::vector<Point> hull = convex_hull(std::move(points));
  Rectangle best;
  if (hull.size() < 3) return best;
  std::pair<double, double> least(INFINITY, 0);
  for (size_t i = 0; i < hull.size(); ++i) {
    Point along = hull[(i + 1) % hull.size()] - hull[i];
    while (along.x <= 0 || along.y < 0) along = {-along.y, along.x};
    Point low{INFINITY, INFINITY}, high{-INFINITY, -INFINITY};
    for (Point point : hull) {
      low = {std::min(low.x, along.dot(point)), std::min(low.y, along.cross(point))};
      high = {std::max(high.x, along.dot(point)), std::max(high.y, along.cross(point))};
    }
    const Point sides = high - low;
    const double square = along.dot(along);
    const std::pair area_and_slope(sides.x * sides.y / square, along.y / along.x);
    if (area_and_slope >= least) continue;
    least = area_and_slope;
    auto at = [&](double u, double v) {
      return Point{(along.x * u - along.y * v) / square, (along.y * u + along.x * v) / square};
    };
    best.corners =
        from_top_left({at(low.x, low.y), at(high.x, low.y), at(high.x, high.y), at(low.x, high.y)});
    best.short_side = std::min(sides.x, sides.y) / std::sqrt(square);
    best.long_side = std::max(sides.x, sides.y) / std::sqrt(square);
  }
  return best;
}

// The outline at `distance` outside a box, on the pixel grid. Each corner becomes an arc of equal chords,
// which stray from the circle by a quarter of a pixel.
inline std::vector<Point> outline_around(const Corners& box, double distance) {
  const double chord_angle = 2 * std::acos(1 - 0.25 / std::max(distance, 1.0));
  auto outward = [&](int side) {
    const Point edge = box[(side + 1) % 4].truncated() - box[side].truncated();
    const double length = std::sqrt(edge.dot(edge));
    return Point{edge.y / length, -edge.x / length};
  };
  std::vector<Point> outline;
  for (int corner = 0; corner < 4; ++corner) {
    auto add = [&](Point direction) {
      const Point point = box[corner].truncated() + direction * distance;
      outline.push_back({std::round(point.x), std::round(point.y)});
    };
    const Point before = outward((corner + 3) % 4), after = outward(corner);
    const double turn = std::atan2(before.cross(after), before.dot(after));
    for (int chord = 0; chord < std::max(1.0, std::round(turn / chord_angle)); ++chord) {
      add(before * std::cos(chord * chord_angle) +
          Point{-before.y, before.x} * std::sin(chord * chord_angle));
    }
    add(after);
  }
  return outline;
}

}  // namespace gf::ocr
