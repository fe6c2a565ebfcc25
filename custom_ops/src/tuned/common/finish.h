// The loop of ending.h.

// Replaces `count` vectors, `step` floats apart, with what `change` makes of them. Returns their sum.
template <class Change>
GF_INLINE Vector change_and_sum(float* y, int64_t count, int64_t step, const Change& change) {
  Vector total{};
  for (; count >= 4; count -= 4, y += 4 * step) {
    Vector four[4];
    GF_UNROLLED for (int i = 0; i < 4; ++i) four[i] = change(load(y + i * step));
    GF_UNROLLED for (int i = 0; i < 4; ++i) store(y + i * step, four[i]);
    total += (four[0] + four[1]) + (four[2] + four[3]);
  }
  GF_UNROLL(1) for (; count > 0; --count, y += step) {
    const Vector one = change(load(y));
    store(y, one);
    total += one;
  }
  return total;
}

// Finishes `count` pixels of the block that begins with `channel`, and adds them to `sums` unless that is
// null.
__attribute__((noinline)) inline void finish(const Ending& ending, int64_t channel, float* y, int64_t count,
                                             int64_t step, float* sums) {
  if (ending.activation.kind == Activation::kNone && !ending.affine && !sums) return;
  Vector total{};
  with_activation(ending.activation, [&](auto activate) {
    if (!ending.affine) {
      total = change_and_sum(y, count, step, activate);
      return;
    }
    const Vector scale = load(ending.affine + channel),
                 shift = load(ending.affine + ending.channels + channel);
    total = change_and_sum(y, count, step, [&](Vector x) { return multiply_add(activate(x), scale, shift); });
  });
  if (sums) store(sums, load(sums) + total);
}
