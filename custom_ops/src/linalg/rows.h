// Work on the rows of matrices, on the CPU.
#pragma once

#include "linalg/op.h"

namespace gf::linalg {

template <class T>
void subtract_multiple(T* __restrict row, T factor, const T* source, int32_t size) {
  for (int32_t i = 0; i < size; ++i) row[i] -= factor * source[i];
}

// Takes `count` sources, four to a pass over the row, in the order of one at a time.
template <class T, class Factor, class Source>
void subtract_multiples(T* __restrict row, int32_t size, int32_t count, Factor factor, Source source) {
  int32_t k = 0;
  for (; k + 4 <= count; k += 4) {
    const T f0 = factor(k), f1 = factor(k + 1), f2 = factor(k + 2), f3 = factor(k + 3);
    const T *s0 = source(k), *s1 = source(k + 1), *s2 = source(k + 2), *s3 = source(k + 3);
    for (int32_t i = 0; i < size; ++i) row[i] = row[i] - f0 * s0[i] - f1 * s1[i] - f2 * s2[i] - f3 * s3[i];
  }
  for (; k < count; ++k) subtract_multiple(row, factor(k), source(k), size);
}

template <class T>
void divide(T* row, T divisor, int32_t size) {
  for (int32_t i = 0; i < size; ++i) row[i] /= divisor;
}

template <class Solve>
void for_each_matrix(CpuCall& call, int32_t matrices, int32_t order, int32_t columns, Solve solve) {
  call.parallel_for(matrices, int64_t{order} * order * columns,
                    [&](int32_t index) { vectorised([&] { solve(index); }); });
}

}  // namespace gf::linalg
