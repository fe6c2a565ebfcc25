// A thread for each line finds its perspective. Then a thread for each pixel straightens the four that it
// mixes.
#include "graphferry/cuda.h"
#include "ocr/crop_lines/op.h"

namespace gf::ocr {
namespace {

__global__ void find_perspectives(CropLines op, Line* lines) {
  if (thread_index() < op.line_count) lines[thread_index()] = op.line(thread_index());
}

__global__ void draw_pixels(CropLines op, const Line* lines) {
  if (thread_index() >= op.line_count * op.rows * op.columns) return;
  const int32_t pixel = thread_index(), column = pixel % op.columns;
  const int32_t index = pixel / op.columns / op.rows, row = pixel / op.columns % op.rows;
  const Line line = lines[index];
  const int32_t filled = op.filled_columns(line);
  if (column >= filled) return op.write(index, row, column, {});

  const Between across(column, filled, line.width), down(row, op.rows, line.height);
  auto along = [&](int32_t y) {
    return op.straightened(line, across.low, y).mixed(op.straightened(line, across.high, y), across.share);
  };
  op.write(index, row, column, op.normalised(along(down.low).mixed(along(down.high), down.share)));
}

}  // namespace

void CropLines::run(CudaCall& call) {
  allocate_outputs(call, rows, columns);
  Line* perspectives = call.scratch<Line>(line_count);
  launch(call, find_perspectives, blocks_for(line_count), *this, perspectives);
  launch(call, draw_pixels, blocks_for(line_count * rows * columns), *this, perspectives);
}

}  // namespace gf::ocr
