// A task for each matrix. All the work is in subtracting multiples of rows from one another.
#include <utility>

#include "linalg/rows.h"

namespace gf::linalg {
namespace {

template <class T>
bool invert(Matrix<T> m, int32_t* swapped_with) {
  const int32_t order = m.rows;
  for (int32_t k = 0; k < order; ++k) {
    Pivot<T> best{0, k};
    for (int32_t row = k; row < order; ++row) best.consider(m[row][k], row);
    if (best.magnitude == 0) return false;
    swapped_with[k] = best.row;
    if (best.row != k) std::swap_ranges(m[k], m[k] + order, m[best.row]);

    // Column k is done with, so it takes the next column of the inverse.
    const T pivot = std::exchange(m[k][k], 1);
    for (int32_t row = 0; row < order; ++row) {
      if (row == k) continue;
      const T factor = m[row][k] / pivot;
      subtract_multiple(m[row], factor, m[k], order);
      m[row][k] = -factor;
    }
    divide(m[k], pivot, order);
  }
  for (int32_t row = 0; row < order; ++row) {
    for (int32_t k = order - 1; k >= 0; --k) exchange(m[row][k], m[row][swapped_with[k]]);
  }
  return true;
}

template <class T>
bool factorise(Matrix<T> m) {
  for (int32_t row = 0; row < m.rows; ++row) {
    T* rest = m[row] + row;
    const int32_t size = m.columns - row;
    subtract_multiples(
        rest, size, row, [&](int32_t k) { return m[k][row]; }, [&](int32_t k) { return m[k] + row; });
    if (!(rest[0] > 0)) return false;
    rest[0] = std::sqrt(rest[0]);
    divide(rest + 1, rest[0], size - 1);
  }
  return true;
}

template <class T>
void transpose(Matrix<T> m) {
  for (int32_t row = 0; row < m.rows; ++row) {
    for (int32_t column = 0; column < row; ++column) exchange(m[row][column], m[column][row]);
  }
}

}  // namespace

template <class T>
void Inverse<T>::run(CpuCall& call) {
  this->allocate_outputs(call);
  const int32_t order = this->order;
  int32_t* swaps = call.scratch<int32_t>(this->matrices * order);
  for_each_matrix(call, this->matrices, order, order, [&](int32_t index) {
    const Matrix<T> m(this->inverse, index, order, order);
    std::copy_n(this->x + index * m.size(), m.size(), m.data);
    if (!invert(m, swaps + index * order)) std::fill_n(m.data, m.size(), NAN);
  });
}

template <class T>
void Cholesky<T>::run(CpuCall& call) {
  this->allocate_outputs(call);
  const int32_t order = this->order;
  for_each_matrix(call, this->matrices, order, order, [&](int32_t index) {
    const Matrix<T> m(this->factor, index, order, order);
    for (int32_t row = 0; row < order; ++row) {
      for (int32_t column = 0; column < order; ++column) m[row][column] = upper_input(index, row, column);
    }
    if (!factorise(m)) std::fill_n(m.data, m.size(), NAN);
    if (!this->upper) transpose(m);
  });
}

template <class T>
void TriangularSolve<T>::run(CpuCall& call) {
  this->allocate_outputs(call);
  const int32_t order = this->order, columns = this->columns;
  for_each_matrix(call, this->matrices, order, columns, [&](int32_t index) {
    const Matrix<const T> a(this->a, index, order, order);
    const Matrix<T> x(this->solution, index, order, columns);
    std::copy_n(this->b + index * x.size(), x.size(), x.data);
    for (int32_t turn = 0; turn < order; ++turn) {
      const int32_t row = row_of(turn);
      subtract_multiples(
          x[row], columns, turn, [&](int32_t k) { return a[row][row_of(k)]; },
          [&](int32_t k) { return x[row_of(k)]; });
      if (!this->unitriangular) divide(x[row], a[row][row], columns);
    }
  });
}

static const Registration<Inverse<float>> inverse32;
static const Registration<Inverse<double>> inverse64;
static const Registration<Cholesky<float>> cholesky32;
static const Registration<Cholesky<double>> cholesky64;
static const Registration<TriangularSolve<float>> solve32;
static const Registration<TriangularSolve<double>> solve64;

}  // namespace gf::linalg
