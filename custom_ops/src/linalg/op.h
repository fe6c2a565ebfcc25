// Dense linear algebra on batches of matrices. A matrix that has no inverse, or no Cholesky factor, gives
// NaN throughout: an error would make the CUDA kernels wait for the stream.
#pragma once

#include "declarations.h"

namespace gf::linalg {

template <class T>
struct Matrix {
  T* data;
  int32_t rows, columns;

  // The matrix at `index` of a batch.
  GF_HOST_DEVICE Matrix(T* batch, int32_t index, int32_t rows, int32_t columns)
      : data(batch + index * rows * columns), rows(rows), columns(columns) {}

  GF_HOST_DEVICE T* operator[](int32_t row) const { return data + row * columns; }
  GF_HOST_DEVICE int32_t size() const { return rows * columns; }
};

template <class T>
GF_HOST_DEVICE void exchange(T& a, T& b) {
  const T spare = a;
  a = b, b = spare;
}

// The row with the greatest magnitude in a column; of equal ones, the first. NaN is never chosen.
template <class T>
struct Pivot {
  T magnitude;
  int32_t row;

  GF_HOST_DEVICE void consider(T number, int32_t its_row) {
    const T other = number < 0 ? -number : number;
    if (other > magnitude || (other == magnitude && its_row < row)) magnitude = other, row = its_row;
  }
};

// Gauss-Jordan elimination in place, with partial pivoting.
template <class T>
struct Inverse : declared::Inverse<T> {
  void run(CpuCall& call);
  void run(CudaCall& call);
};

// Both kernels work out the upper factor, whose rows lie together in memory.
template <class T>
struct Cholesky : declared::Cholesky<T> {
  // The input's triangle as an upper one, with zeros below it.
  GF_HOST_DEVICE T upper_input(int32_t index, int32_t row, int32_t column) const {
    const Matrix<const T> input(this->x, index, this->order, this->order);
    return column < row ? 0 : this->upper ? input[row][column] : input[column][row];
  }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

// Substitution, which starts at the triangle's shortest row.
template <class T>
struct TriangularSolve : declared::TriangularSolve<T> {
  GF_HOST_DEVICE int32_t row_of(int32_t turn) const { return this->upper ? this->order - 1 - turn : turn; }

  void run(CpuCall& call);
  void run(CudaCall& call);
};

}  // namespace gf::linalg
