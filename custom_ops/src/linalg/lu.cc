// Gaussian elimination with partial pivoting, which picks the rows that LAPACK does.
#include <numeric>

#include "linalg/rows.h"

namespace gf::linalg {
namespace {

void eliminate(Matrix<double> m, int32_t* swaps, int32_t* order) {
  std::iota(swaps, swaps + m.rows, 0);
  std::iota(order, order + m.rows, 0);
  for (int32_t k = 0; k < std::min(m.rows, m.columns); ++k) {
    Pivot<double> best{0, k};
    for (int32_t row = k; row < m.rows; ++row) best.consider(m[row][k], row);
    swaps[k] = best.row;
    exchange(order[k], order[best.row]);
    if (best.row != k) std::swap_ranges(m[k], m[k] + m.columns, m[best.row]);
    if (m[k][k] == 0) continue;

    for (int32_t row = k + 1; row < m.rows; ++row) {
      if (m[row][k] == 0) continue;  // so that a banded matrix takes quadratic time
      m[row][k] /= m[k][k];
      subtract_multiple(m[row] + k + 1, m[row][k], m[k] + k + 1, m.columns - k - 1);
    }
  }
}

struct Lu : declared::Lu {
  void run(CpuCall& call) {
    allocate_outputs(call);
    for_each_matrix(call, matrices, rows, columns, [&](int32_t index) {
      const Matrix<double> m(factors, index, rows, columns);
      std::copy_n(x + index * m.size(), m.size(), m.data);
      eliminate(m, swaps + index * rows, permutation + index * rows);
    });
  }
};

const Registration<Lu> lu;

}  // namespace
}  // namespace gf::linalg
