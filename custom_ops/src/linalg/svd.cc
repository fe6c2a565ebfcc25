// One-sided Jacobi: pairs of rows are rotated until all are orthogonal. Their lengths are then the
// singular values, and the same rotations make the left singular vectors out of the identity.
#include "linalg/rows.h"

namespace gf::linalg {
namespace {

constexpr int kMaxSweeps = 60;
constexpr double kOrthogonal = 1e-15;  // a cosine
constexpr double kNegligible = 1e-60;  // a squared length, where the greatest element is 1

// Four sums, so that it vectorises.
double dot(const double* a, const double* b, int32_t size) {
  double sums[4] = {};
  int32_t i = 0;
  for (; i + 4 <= size; i += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < size; ++i) sums[0] += a[i] * b[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

void rotate(double* __restrict a, double* __restrict b, int32_t size, double cosine, double sine) {
  for (int32_t i = 0; i < size; ++i) {
    const double own = a[i];
    a[i] = cosine * own - sine * b[i], b[i] = sine * own + cosine * b[i];
  }
}

// Visits every pair of rows, and says whether any had to be rotated.
bool sweep(Matrix<double> m, Matrix<double> basis, double* squares) {
  bool rotated = false;
  for (int32_t i = 0; i < m.rows; ++i) {
    for (int32_t j = i + 1; j < m.rows; ++j) {
      if (squares[i] < kNegligible || squares[j] < kNegligible) continue;
      const double shared = dot(m[i], m[j], m.columns);
      if (std::abs(shared) <= kOrthogonal * std::sqrt(squares[i] * squares[j])) continue;
      const double ratio = (squares[j] - squares[i]) / (2 * shared);
      const double tangent = (ratio < 0 ? -1 : 1) / (std::abs(ratio) + std::sqrt(1 + ratio * ratio));
      const double cosine = 1 / std::sqrt(1 + tangent * tangent);
      rotate(m[i], m[j], m.columns, cosine, cosine * tangent);
      rotate(basis[i], basis[j], m.rows, cosine, cosine * tangent);
      squares[i] = dot(m[i], m[i], m.columns), squares[j] = dot(m[j], m[j], m.columns);
      rotated = true;
    }
  }
  return rotated;
}

// Divides by the greatest magnitude, which it returns; that is NaN if any number is not finite.
double normalise(Matrix<double> m) {
  double scale = 0;
  for (int32_t i = 0; i < m.size(); ++i) {
    if (!std::isfinite(m.data[i])) return NAN;
    scale = std::max(scale, std::abs(m.data[i]));
  }
  if (scale > 0) divide(m.data, scale, m.size());
  return scale;
}

void diagonalise(Matrix<double> m, Matrix<double> basis, double* values, Matrix<double> vectors) {
  const double scale = normalise(m);
  if (std::isnan(scale)) {
    std::fill_n(values, m.rows, NAN), std::fill_n(vectors.data, vectors.size(), NAN);
    return;
  }
  std::vector<double> squares(m.rows);
  std::fill_n(basis.data, basis.size(), 0);
  for (int32_t i = 0; i < m.rows; ++i) basis[i][i] = 1, squares[i] = dot(m[i], m[i], m.columns);
  for (int turn = 0; turn < kMaxSweeps && sweep(m, basis, squares.data());) ++turn;

  for (int32_t place = 0; place < m.rows; ++place) {
    const auto longest = std::max_element(squares.begin(), squares.end());
    const double* vector = basis[static_cast<int32_t>(longest - squares.begin())];
    values[place] = std::sqrt(*longest) * scale;
    *longest = -1;
    Pivot<double> greatest{0, 0};
    for (int32_t i = 0; i < m.rows; ++i) greatest.consider(vector[i], i);
    for (int32_t i = 0; i < m.rows; ++i)
      vectors[i][place] = vector[greatest.row] < 0 ? -vector[i] : vector[i];
  }
}

struct Svd : declared::Svd {
  void run(CpuCall& call) {
    allocate_outputs(call);
    double* copies = call.scratch<double>(matrices * rows * columns);
    double* bases = call.scratch<double>(matrices * rows * rows);
    for_each_matrix(call, matrices, rows, columns, [&](int32_t index) {
      const Matrix<double> m(copies, index, rows, columns);
      std::copy_n(x + index * m.size(), m.size(), m.data);
      diagonalise(m, {bases, index, rows, rows}, values + index * rows, {vectors, index, rows, rows});
    });
  }
};

const Registration<Svd> svd;

}  // namespace
}  // namespace gf::linalg
