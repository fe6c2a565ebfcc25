// Activations of vectors. Each keeps NaN, and is within 1e-6 of the true value, or of its size if that is
// above 1.

constexpr float kRounder = (3 << 22) + 127;  // A sum with this has a biased exponent in its last bits.

// 2 to the power of x, from -127 (which gives 0) to 128 (which gives infinity).
GF_INLINE Vector power_of_two(Vector x) {
  const Vector rounded = x + kRounder, rest = x - (rounded - kRounder);
  Vector series = multiply_add(rest, 0.00132647425f, 0.009671518f);
  series = multiply_add(series, rest, 0.0555073376f);
  series = multiply_add(series, rest, 0.24022242f);
  series = multiply_add(series, rest, 0.693146978f);
  return multiply_add(series, rest, 1.f) * Vector(Bits(rounded) << 23);
}

GF_INLINE Vector one_plus_exp_of_minus(Vector x) {
  return 1.f + power_of_two(clamp(x * -1.44269504f, -64, 128));
}

// 2^r is close to (even + r) / (even - r) for r within a half, and that division joins the sigmoid's own.
GF_INLINE Vector sigmoid(Vector x) {
  const Vector exponent = clamp(x * -1.44269504f, -64, 128);
  const Vector rounded = exponent + kRounder, rest = exponent - (rounded - kRounder);
  const Vector even = multiply_add(rest * rest, 0.115236035f, 2.88540813f), below = even - rest;
  return below / multiply_add(even + rest, Vector(Bits(rounded) << 23), below);
}

// max(x, 0) - |x| P(-|x|) for the normal distribution P, whose logarithm is close to a polynomial.
GF_INLINE Vector gelu(Vector x) {
  const Vector size = smaller(splat(6), magnitude(x));
  Vector exponent = multiply_add(size, 2.38603038e-05f, -0.000689330445f);
  exponent = multiply_add(exponent, size, 0.00782347084f);
  exponent = multiply_add(exponent, size, -0.0530276198f);
  exponent = multiply_add(exponent, size, -0.459041544f);
  exponent = multiply_add(exponent, size, -1.15112184f);
  exponent = multiply_add(exponent, size, -1.f);
  return multiply_add(-size, power_of_two(exponent), larger(Vector{}, x));
}

template <Activation::Kind kKind>
struct Activate {
  float alpha, beta;

  GF_INLINE Vector operator()(Vector x) const {
    switch (kKind) {
      case Activation::kNone:
        return x;
      case Activation::kClip:
        return clamp(x, alpha, beta);
      case Activation::kLeakyRelu:
        return multiply_add(smaller(Vector{}, x), alpha, larger(Vector{}, x));
      case Activation::kHardSigmoid:
        return clamp(multiply_add(x, alpha, beta), 0, 1);
      case Activation::kHardSwish:
        return x * clamp(multiply_add(x, alpha, beta), 0, 1);
      case Activation::kSigmoid:
        return sigmoid(x);
      case Activation::kSwish:
        return x * sigmoid(x);
      case Activation::kGelu:
        return gelu(x);
      case Activation::kTanhGelu:
        return x * sigmoid(x * multiply_add(x * x, 0.0713548163f, 1.59576912f));
    }
    return x;
  }
};

// Calls work(activate), where activate(vector) has no branch. `work` is compiled for each kind, so keep it
// small.
template <class Work>
GF_INLINE void with_activation(const Activation& activation, const Work& work) {
#define GF_CASE(kind)    \
  case Activation::kind: \
    return work(Activate<Activation::kind>{activation.alpha, activation.beta})
  switch (activation.kind) {
    GF_CASE(kNone);
    GF_CASE(kClip);
    GF_CASE(kLeakyRelu);
    GF_CASE(kHardSigmoid);
    GF_CASE(kHardSwish);
    GF_CASE(kSigmoid);
    GF_CASE(kSwish);
    GF_CASE(kGelu);
    GF_CASE(kTanhGelu);
  }
#undef GF_CASE
}

// `from` and `to` may be the same.
__attribute__((noinline)) inline void activate_vectors(const Activation& activation, const float* from,
                                                       float* to, int64_t vectors) {
  with_activation(activation, [=](auto activate) {
    GF_UNROLL(2)
    for (int64_t i = 0; i < vectors; ++i) store(to + i * kLanes, activate(load(from + i * kLanes)));
  });
}
