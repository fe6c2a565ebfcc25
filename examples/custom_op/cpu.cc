#include "graphferry/entry_point.h"
#include "rms_norm.h"

static const gf::Registration<RmsNorm> registration;

void RmsNorm::run(gf::CpuCall& call) {
  allocate_outputs(call);
  call.parallel_for(rows, columns, [&](int32_t row) {
    const int32_t first = row * columns;
    float sum = 0;
    for (int32_t i = 0; i < columns; ++i) sum += x[first + i] * x[first + i];
    const float factor = scale(sum);
    for (int32_t i = 0; i < columns; ++i) y[first + i] = x[first + i] * factor * gain[i];
  });
}
