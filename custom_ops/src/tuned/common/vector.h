// A vector of floats. It has the arithmetic operators, also with a float, but only multiply_add is fused.

constexpr int kLanes = GF_LANES;
constexpr int kRegisters = kLanes == 16 ? 32 : 16;

typedef float Vector __attribute__((vector_size(4 * kLanes)));
typedef uint32_t Bits __attribute__((vector_size(4 * kLanes)));
typedef float UnalignedVector __attribute__((vector_size(4 * kLanes), aligned(4)));

GF_INLINE Vector load(const float* from) { return *reinterpret_cast<const UnalignedVector*>(from); }
GF_INLINE void store(float* to, Vector x) { *reinterpret_cast<UnalignedVector*>(to) = x; }

// `larger` and `smaller` give their second argument if either is NaN. `load_first` and `store_first` touch
// only `count` floats, from 0 to kLanes; the other lanes load as 0. `in_register` keeps the compiler from
// loading a vector again for each use.
#if GF_LANES == 8

GF_INLINE Vector splat(float x) { return _mm256_set1_ps(x); }
GF_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
GF_INLINE Vector larger(Vector a, Vector b) { return _mm256_max_ps(a, b); }
GF_INLINE Vector smaller(Vector a, Vector b) { return _mm256_min_ps(a, b); }

GF_INLINE __m256i first_lanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
GF_INLINE Vector load_first(const float* from, int count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}
GF_INLINE void store_first(float* to, Vector x, int count) { _mm256_maskstore_ps(to, first_lanes(count), x); }

GF_INLINE Vector in_register(Vector x) {
  asm("" : "+x"(x));
  return x;
}

#elif !defined(GF_GENERIC_VECTORS)

GF_INLINE Vector splat(float x) { return _mm512_set1_ps(x); }
GF_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
// GCC 12 warns of an uninitialised value in the forms without a mask.
GF_INLINE Vector larger(Vector a, Vector b) { return _mm512_maskz_max_ps(0xffff, a, b); }
GF_INLINE Vector smaller(Vector a, Vector b) { return _mm512_maskz_min_ps(0xffff, a, b); }

GF_INLINE Vector load_first(const float* from, int count) {
  return _mm512_maskz_loadu_ps((1 << count) - 1, from);
}
GF_INLINE void store_first(float* to, Vector x, int count) { _mm512_mask_storeu_ps(to, (1 << count) - 1, x); }

GF_INLINE Vector in_register(Vector x) {
  asm("" : "+v"(x));
  return x;
}

#else

GF_INLINE Vector splat(float x) { return x - Vector{}; }
GF_INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
  union Halves {
    Vector whole;
    avx2::Vector half[2];
  } x{a}, y{b}, z{c};
  for (int i = 0; i < 2; ++i) z.half[i] = avx2::multiply_add(x.half[i], y.half[i], z.half[i]);
  return z.whole;
}
GF_INLINE Vector larger(Vector a, Vector b) { return a > b ? a : b; }
GF_INLINE Vector smaller(Vector a, Vector b) { return a < b ? a : b; }

GF_INLINE Vector load_first(const float* from, int count) {
  Vector x{};
  std::memcpy(&x, from, count * sizeof(float));
  return x;
}
GF_INLINE void store_first(float* to, Vector x, int count) { std::memcpy(to, &x, count * sizeof(float)); }

GF_INLINE Vector in_register(Vector x) { return x; }

#endif

GF_INLINE Vector multiply_add(Vector a, float b, Vector c) { return multiply_add(a, splat(b), c); }
GF_INLINE Vector multiply_add(Vector a, float b, float c) { return multiply_add(a, splat(b), splat(c)); }
GF_INLINE Vector multiply_add(Vector a, Vector b, float c) { return multiply_add(a, b, splat(c)); }

// Like multiply_add, but `sum` keeps its register. With none to spare, compilers shuffle and spill them.
GF_INLINE Vector add_product(Vector sum, Vector a, Vector b) {
#if GF_LANES == 8 || !defined(GF_GENERIC_VECTORS)
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#else
  sum = multiply_add(a, b, sum);
#endif
  return sum;
}

// Asks for kCount vectors that begin `offset` vectors after `from`, and may lie beyond its tensor.
template <int kCount>
GF_INLINE void prefetch_vectors(const float* from, int64_t offset) {
  const uintptr_t first = reinterpret_cast<uintptr_t>(from) + offset * sizeof(Vector);
  GF_UNROLLED for (size_t bytes = 0; bytes < kCount * sizeof(Vector); bytes += 64) {
    __builtin_prefetch(reinterpret_cast<const void*>(first + bytes));
  }
}

// NaN stays NaN.
GF_INLINE Vector clamp(Vector x, float low, float high) {
  return smaller(splat(high), larger(splat(low), x));
}

GF_INLINE Vector magnitude(Vector x) { return Vector(Bits(x) & 0x7fffffff); }

GF_INLINE float sum_of_lanes(Vector x) {
  float sums[4] = {};
  GF_UNROLLED for (int lane = 0; lane < kLanes; ++lane) sums[lane % 4] += x[lane];
  return (sums[0] + sums[2]) + (sums[1] + sums[3]);
}
