namespace resize {

GF_INLINE Vector between(Vector first, Vector second, float share) {
  return multiply_add(second, share, first * (1 - share));
}

inline void run(const Resize& op, CpuCall& call) {
  const Blocked& x = op.x;
  float* y = call.output<float>(0, "y", {x.images, x.channels, op.height, op.width});
  const int64_t planes = x.images * x.channels / kLanes, pixels = op.height * op.width;
  if (planes * pixels == 0) return;
  const auto rows = op.sources(x.height, op.height);
  const auto columns = op.sources(x.width, op.width);
  call.parallel_for(planes, pixels * kLanes, [&](int64_t plane) {
    const float* from = x.data + plane * x.pixels() * kLanes;
    float* to = y + plane * pixels * kLanes;
    for (const Resize::Source row : rows) {
      const float *above = from + row.first * x.width * kLanes, *below = from + row.second * x.width * kLanes;
      if (op.mode == Resize::kNearest) {
        for (const Resize::Source& column : columns) {
          store(to, load(above + column.first * kLanes));
          to += kLanes;
        }
        continue;
      }
      for (const Resize::Source column : columns) {
        const int64_t left = column.first * kLanes, right = column.second * kLanes;
        store(to, between(between(load(above + left), load(below + left), row.share),
                          between(load(above + right), load(below + right), row.share), column.share));
        to += kLanes;
      }
    }
  });
}

}  // namespace resize
