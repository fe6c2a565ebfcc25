namespace picking {

// Lane i of the result is lane order[i] of x.
GF_INLINE Bits permuted(Vector x, Bits order) {
#if GF_LANES == 8
  return Bits(_mm256_permutevar8x32_ps(x, __m256i(order)));
#elif !defined(GF_GENERIC_VECTORS)
  return Bits(_mm512_maskz_permutexvar_ps(0xffff, __m512i(order), x));
#else
  Vector result{};
  for (int lane = 0; lane < kLanes; ++lane) result[lane] = x[order[lane]];
  return Bits(result);
#endif
}

// A block that gives some lanes of a block of the result.
struct Donor {
  const float* plane;
  Bits order, mask;
};

inline void run(const PickChannels& op, CpuCall& call) {
  const Blocked& first = op.inputs[0];
  const int64_t channels = op.picks.size(), blocks = channels / kLanes, floats = first.pixels() * kLanes;
  float* y = call.output<float>(0, "y", {first.images, channels, first.height, first.width});
  if (floats == 0) return;
  call.parallel_for(first.images * blocks, floats, [&](int64_t task) {
    Donor donors[kLanes];
    Donor* end = donors;
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t pick = op.picks[task % blocks * kLanes + lane];
      if (pick < 0) continue;
      const float* plane = op.plane(task / blocks, pick - pick % kLanes);
      Donor* donor = donors;
      while (donor != end && donor->plane != plane) ++donor;
      if (donor == end) *end++ = {plane, Bits{}, Bits{}};
      donor->order[lane] = pick % kLanes;
      donor->mask[lane] = ~0u;
    }
    float* to = y + task * floats;
    for (int64_t at = 0; at < floats; at += kLanes) {
      Bits picked{};
      for (const Donor* donor = donors; donor != end; ++donor) {
        picked |= permuted(load(donor->plane + at), donor->order) & donor->mask;
      }
      store(to + at, Vector(picked));
    }
  });
}

}  // namespace picking
