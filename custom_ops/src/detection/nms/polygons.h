// Polygons, convex or not, and their overlap.
//
// A vertical line meets edges that run left and edges that run right. Summed over all pairs of an edge
// of each polygon, the signed distances between them are twice the length that the line has in both.
// So the shared area is a sum of integrals over pairs of edges, and nothing needs to be clipped.
#pragma once

#include <cmath>
#include <cstdint>

#include "graphferry/portability.h"

namespace gf {

struct Point {
  double x, y;

  GF_HOST_DEVICE Point operator-(const Point& other) const { return {x - other.x, y - other.y}; }
  GF_HOST_DEVICE double cross(const Point& other) const { return x * other.y - y * other.x; }
};

struct Edge {
  Point from, to;

  GF_HOST_DEVICE bool runs_right() const { return from.x < to.x; }
  GF_HOST_DEVICE double left() const { return runs_right() ? from.x : to.x; }
  GF_HOST_DEVICE double right() const { return runs_right() ? to.x : from.x; }
  GF_HOST_DEVICE double height_at(double x) const {
    return from.y + (x - from.x) * ((to.y - from.y) / (to.x - from.x));
  }
};

// A quadrilateral ABCD whose edges AB and CD cross at X is walked as AXCBXD, so that both halves count
// towards an overlap. In its area they cancel. Both are as in Paddle.
struct Polygon {
  const float* points;  // x, y, x, y ...
  int32_t corners;
  int32_t twisted_at;  // the corner A, or -1
  float left, top, right, bottom;
  double area;
  Point crossing;

  GF_HOST_DEVICE static Polygon load(const float* points, int32_t coordinates, float /*margin*/) {
    Polygon polygon{points, coordinates / 2, -1, points[0], points[1], points[0], points[1], 0, {}};
    for (int32_t i = 0; i < polygon.corners; ++i) {
      const float x = points[2 * i], y = points[2 * i + 1];
      polygon.left = x < polygon.left ? x : polygon.left;
      polygon.right = x > polygon.right ? x : polygon.right;
      polygon.top = y < polygon.top ? y : polygon.top;
      polygon.bottom = y > polygon.bottom ? y : polygon.bottom;
      polygon.area += polygon.corner(i).cross(polygon.corner(i + 1));
    }
    polygon.area = fabs(polygon.area) / 2;
    if (polygon.corners == 4) polygon.look_for_twist(0), polygon.look_for_twist(1);
    return polygon;
  }

  GF_HOST_DEVICE void look_for_twist(int32_t at) {
    const Point a = corner(at), ab = corner(at + 1) - a, ac = corner(at + 2) - a,
                cd = corner(at + 3) - corner(at + 2);
    const double along_ab = ac.cross(cd) / ab.cross(cd), along_cd = ac.cross(ab) / ab.cross(cd);
    if (!(0 < along_ab && along_ab < 1 && 0 < along_cd && along_cd < 1)) return;
    twisted_at = at;
    crossing = {a.x + along_ab * ab.x, a.y + along_ab * ab.y};
  }

  // Counts on into a second lap.
  GF_HOST_DEVICE Point corner(int32_t i) const {
    const float* point = points + 2 * (i < corners ? i : i - corners);
    return {point[0], point[1]};
  }

  GF_HOST_DEVICE Point stop(int32_t i) const {
    if (twisted_at < 0) return corner(i);
    return i == 1 || i == 4 ? crossing : corner(twisted_at + (i == 2 ? 2 : i == 3 ? 1 : i == 5 ? 3 : 0));
  }

  GF_HOST_DEVICE int32_t edges() const { return twisted_at < 0 ? corners : 6; }
  GF_HOST_DEVICE Edge edge(int32_t i) const { return {stop(i), stop(i + 1)}; }
  GF_HOST_DEVICE bool has_area() const { return area > 0 && area < INFINITY; }
};

// Twice the area between two edges; negative if they run in opposite directions.
GF_HOST_DEVICE double twice_between(const Edge& a, const Edge& b) {
  const double left = a.left() > b.left() ? a.left() : b.left();
  const double right = a.right() < b.right() ? a.right() : b.right();
  if (right <= left) return 0;
  const double first = a.height_at(left) - b.height_at(left), last = a.height_at(right) - b.height_at(right);
  const double heights =
      first * last < 0 ? (first * first + last * last) / fabs(first - last) : fabs(first + last);
  return a.runs_right() == b.runs_right() ? heights * (right - left) : heights * (left - right);
}

// Intersection over union.
GF_HOST_DEVICE float overlap(const Polygon& a, const Polygon& b, float /*margin*/) {
  constexpr double kNoise = 1e-9;  // what cancellation leaves of an overlap of 0
  if (a.left >= b.right || b.left >= a.right || a.top >= b.bottom || b.top >= a.bottom) return 0;
  if (!a.has_area() || !b.has_area()) return 0;
  double sum = 0;
  for (int32_t i = 0; i < a.edges(); ++i) {
    for (int32_t j = 0; j < b.edges(); ++j) sum += twice_between(a.edge(i), b.edge(j));
  }
  const double shared = fabs(sum) / 4, ratio = shared / (a.area + b.area - shared);
  return fabs(ratio) < kNoise ? 0 : static_cast<float>(ratio);
}

}  // namespace gf
