// Householder reflections, with the signs that LAPACK and Eigen give them.
#include "linalg/rows.h"

namespace gf::linalg {
namespace {

// Reflection k is I - strength * v * v', where v is 1 in row k and lies below that in column k of `packed`.
// This applies it to the columns of `m` from `first` on.
void reflect(Matrix<double> packed, int32_t k, double strength, Matrix<double> m, int32_t first,
             double* sums) {
  if (strength == 0) return;
  const int32_t size = m.columns - first;
  auto v = [&](int32_t row) { return row == k ? 1 : packed[row][k]; };
  std::fill_n(sums, size, 0);
  for (int32_t row = k; row < m.rows; ++row) subtract_multiple(sums, -v(row), m[row] + first, size);
  for (int32_t row = k; row < m.rows; ++row) subtract_multiple(m[row] + first, strength * v(row), sums, size);
}

// Turns column k into R's diagonal element and the reflection that leads to it, and returns its strength.
double pack_reflection(Matrix<double> m, int32_t k) {
  double squares = 0;
  for (int32_t row = k + 1; row < m.rows; ++row) squares += m[row][k] * m[row][k];
  if (squares == 0) return 0;
  const double head = m[k][k], length = std::sqrt(head * head + squares), image = head < 0 ? length : -length;
  for (int32_t row = k + 1; row < m.rows; ++row) m[row][k] /= head - image;
  m[k][k] = image;
  return (image - head) / image;
}

void decompose(Matrix<double> m, Matrix<double> q, Matrix<double> r) {
  const int32_t steps = std::min(m.rows, m.columns);
  std::vector<double> strengths(steps), sums(std::max(m.columns, q.columns));
  for (int32_t k = 0; k < steps; ++k) {
    strengths[k] = pack_reflection(m, k);
    reflect(m, k, strengths[k], m, k + 1, sums.data());
  }
  for (int32_t row = 0; row < r.rows; ++row) {
    for (int32_t column = 0; column < r.columns; ++column) r[row][column] = column < row ? 0 : m[row][column];
  }
  std::fill_n(q.data, q.size(), 0);
  for (int32_t k = 0; k < q.columns; ++k) q[k][k] = 1;
  for (int32_t k = steps - 1; k >= 0; --k) reflect(m, k, strengths[k], q, k, sums.data());
}

struct Qr : declared::Qr {
  void run(CpuCall& call) {
    const int32_t inner = full ? rows : std::min(rows, columns);
    allocate_outputs(call, inner);
    double* copies = call.scratch<double>(matrices * rows * columns);
    for_each_matrix(call, matrices, rows, columns, [&](int32_t index) {
      const Matrix<double> m(copies, index, rows, columns);
      std::copy_n(x + index * m.size(), m.size(), m.data);
      decompose(m, {q, index, rows, inner}, {r, index, inner, columns});
    });
  }
};

const Registration<Qr> qr;

}  // namespace
}  // namespace gf::linalg
