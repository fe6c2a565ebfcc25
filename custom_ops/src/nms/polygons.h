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

struct Edge {
  double x, y, next_x, next_y;

  GF_HOST_DEVICE double left() const { return x < next_x ? x : next_x; }
  GF_HOST_DEVICE double right() const { return x < next_x ? next_x : x; }
  GF_HOST_DEVICE double height_at(double at) const { return y + (at - x) * ((next_y - y) / (next_x - x)); }
};

struct Polygon {
  const float* points;  // x, y, x, y ...
  int32_t coordinates;
  float left, top, right, bottom;
  double area;

  GF_HOST_DEVICE static Polygon load(const float* points, int32_t coordinates, float /*margin*/) {
    Polygon polygon{points, coordinates, points[0], points[1], points[0], points[1], 0};
    for (int32_t i = 0; i < coordinates; i += 2) {
      const float x = points[i], y = points[i + 1];
      polygon.left = x < polygon.left ? x : polygon.left;
      polygon.right = x > polygon.right ? x : polygon.right;
      polygon.top = y < polygon.top ? y : polygon.top;
      polygon.bottom = y > polygon.bottom ? y : polygon.bottom;
      const Edge edge = polygon.edge(i);
      polygon.area += edge.x * edge.next_y - edge.y * edge.next_x;
    }
    polygon.area = fabs(polygon.area) / 2;
    return polygon;
  }

  GF_HOST_DEVICE Edge edge(int32_t at) const {
    const int32_t next = at + 2 == coordinates ? 0 : at + 2;
    return {points[at], points[at + 1], points[next], points[next + 1]};
  }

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
  return (a.x < a.next_x) == (b.x < b.next_x) ? heights * (right - left) : heights * (left - right);
}

// Intersection over union.
GF_HOST_DEVICE float overlap(const Polygon& a, const Polygon& b, float /*margin*/) {
  constexpr double kNoise = 1e-9;  // what cancellation leaves of an overlap of 0
  if (a.left >= b.right || b.left >= a.right || a.top >= b.bottom || b.top >= a.bottom) return 0;
  if (!a.has_area() || !b.has_area()) return 0;
  double sum = 0;
  for (int32_t i = 0; i < a.coordinates; i += 2) {
    for (int32_t j = 0; j < b.coordinates; j += 2) sum += twice_between(a.edge(i), b.edge(j));
  }
  const double shared = fabs(sum) / 4, ratio = shared / (a.area + b.area - shared);
  return fabs(ratio) < kNoise ? 0 : static_cast<float>(ratio);
}

}  // namespace gf
