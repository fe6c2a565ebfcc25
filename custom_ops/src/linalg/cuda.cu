// A block for each matrix, which suits batches. Columns are eliminated in turn, and the block's threads
// share out the elements that each one updates.
#include "graphferry/cuda.h"
#include "linalg/op.h"

namespace gf::linalg {
namespace {

constexpr int kColumnsInBlock = 32;  // of a right-hand side

// Calls work(i) for this thread's share of [0, count), and then waits for the rest of the block.
template <class Work>
__device__ void share_out(int32_t count, Work work) {
  for (int32_t i = threadIdx.x; i < count; i += kThreads) work(i);
  __syncthreads();
}

template <class T>
__device__ Pivot<T> find_pivot(Matrix<T> m, int32_t k) {
  __shared__ Pivot<T> bests[kThreads];
  Pivot<T>& own = bests[threadIdx.x] = {0, k};
  share_out(m.rows - k, [&](int32_t i) { own.consider(m[k + i][k], k + i); });
  for (int gap = kThreads / 2; gap > 0; gap /= 2) {
    if (gap < m.rows - k)
      share_out(gap, [&](int32_t i) { own.consider(bests[i + gap].magnitude, bests[i + gap].row); });
  }
  return bests[0];
}

template <class T>
__global__ void invert_matrices(Inverse<T> op, int32_t* swaps, T* all_factors) {
  const int32_t order = op.order;
  const Matrix<T> m(op.inverse, blockIdx.x, order, order);
  int32_t* swapped_with = swaps + blockIdx.x * order;
  T* factors = all_factors + blockIdx.x * order;

  share_out(m.size(), [&](int32_t i) { m.data[i] = op.x[blockIdx.x * m.size() + i]; });
  for (int32_t k = 0; k < order; ++k) {
    const Pivot<T> best = find_pivot(m, k);
    if (best.magnitude == 0) return share_out(m.size(), [&](int32_t i) { m.data[i] = NAN; });
    if (threadIdx.x == 0) swapped_with[k] = best.row;
    share_out(order, [&](int32_t column) { exchange(m[k][column], m[best.row][column]); });

    const T pivot = m[k][k];
    share_out(order, [&](int32_t row) { factors[row] = m[row][k] / pivot; });
    share_out(m.size(), [&](int32_t i) {
      const int32_t row = i / order, column = i % order;
      if (row != k) m.data[i] = column == k ? -factors[row] : m.data[i] - factors[row] * m[k][column];
    });
    share_out(order, [&](int32_t column) { m[k][column] = (column == k ? 1 : m[k][column]) / pivot; });
  }
  share_out(order, [&](int32_t row) {
    for (int32_t k = order - 1; k >= 0; --k) exchange(m[row][k], m[row][swapped_with[k]]);
  });
}

template <class T>
__global__ void factorise_matrices(Cholesky<T> op) {
  const int32_t order = op.order;
  const Matrix<T> m(op.factor, blockIdx.x, order, order);
  share_out(m.size(), [&](int32_t i) { m.data[i] = op.upper_input(blockIdx.x, i / order, i % order); });
  for (int32_t k = 0; k < order; ++k) {
    const T root = sqrt(m[k][k]);
    __syncthreads();
    if (!(root > 0)) return share_out(m.size(), [&](int32_t i) { m.data[i] = NAN; });
    share_out(order - k, [&](int32_t i) { m[k][k + i] = i == 0 ? root : m[k][k + i] / root; });

    const int32_t rest = order - k - 1;
    share_out(rest * rest, [&](int32_t i) {
      const int32_t row = k + 1 + i / rest, column = k + 1 + i % rest;
      if (column >= row) m[row][column] -= m[k][row] * m[k][column];
    });
  }
  if (op.upper) return;
  share_out(m.size(), [&](int32_t i) {
    if (i % order < i / order) exchange(m.data[i], m[i % order][i / order]);
  });
}

// The columns of the right-hand side are independent, so each few of them get a block.
template <class T>
__global__ void substitute(TriangularSolve<T> op, int32_t groups) {
  const int32_t index = blockIdx.x / groups, first = blockIdx.x % groups * kColumnsInBlock;
  const int32_t order = op.order, width = min(kColumnsInBlock, op.columns - first);
  const Matrix<const T> a(op.a, index, order, order), b(op.b, index, order, op.columns);
  const Matrix<T> x(op.solution, index, order, op.columns);

  share_out(order * width,
            [&](int32_t i) { x[i / width][first + i % width] = b[i / width][first + i % width]; });
  for (int32_t turn = 0; turn < order; ++turn) {
    const int32_t solved = op.row_of(turn);
    if (!op.unitriangular) share_out(width, [&](int32_t i) { x[solved][first + i] /= a[solved][solved]; });
    share_out((order - 1 - turn) * width, [&](int32_t i) {
      const int32_t row = op.row_of(turn + 1 + i / width), column = first + i % width;
      x[row][column] -= a[row][solved] * x[solved][column];
    });
  }
}

}  // namespace

template <class T>
void Inverse<T>::run(CudaCall& call) {
  this->allocate_outputs(call);
  const int32_t rows = this->matrices * this->order;
  int32_t* swaps = call.scratch<int32_t>(rows);
  launch(call, invert_matrices<T>, this->matrices, *this, swaps, call.scratch<T>(rows));
}

template <class T>
void Cholesky<T>::run(CudaCall& call) {
  this->allocate_outputs(call);
  launch(call, factorise_matrices<T>, this->matrices, *this);
}

template <class T>
void TriangularSolve<T>::run(CudaCall& call) {
  this->allocate_outputs(call);
  const int32_t groups = divide_up(this->columns, kColumnsInBlock);
  launch(call, substitute<T>, this->matrices * groups, *this, groups);
}

template void Inverse<float>::run(CudaCall&);
template void Inverse<double>::run(CudaCall&);
template void Cholesky<float>::run(CudaCall&);
template void Cholesky<double>::run(CudaCall&);
template void TriangularSolve<float>::run(CudaCall&);
template void TriangularSolve<double>::run(CudaCall&);

}  // namespace gf::linalg
