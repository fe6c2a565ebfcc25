// A task for each line. Only the straightened pixels that the resizing reads are worked out, each of them
// once.
#include "ocr/crop_lines/op.h"

namespace gf::ocr {
namespace {

// One row of a straightened line, at the resized width.
struct ResizedRow {
  int32_t number = -1;
  std::vector<Colour> colours;

  void fill(const CropLines& op, const Line& line, const std::vector<Between>& columns, int32_t row) {
    if (number == row) return;
    number = row;
    colours.resize(columns.size());
    int32_t low_column = -1, high_column = -1;
    Colour low, high;
    for (size_t i = 0; i < columns.size(); ++i) {
      const Between& across = columns[i];
      if (across.low != low_column)
        low = across.low == high_column ? high : op.straightened(line, across.low, row);
      if (across.high != high_column) high = op.straightened(line, across.high, row);
      low_column = across.low, high_column = across.high;
      colours[i] = low.mixed(high, across.share);
    }
  }
};

void draw_line(const CropLines& op, int32_t index) {
  const Line line = op.line(index);
  const int32_t filled = op.filled_columns(line);
  std::vector<Between> columns;
  for (int32_t column = 0; column < filled; ++column) columns.emplace_back(column, filled, line.width);

  ResizedRow upper, lower;
  for (int32_t row = 0; row < op.rows; ++row) {
    const Between down(row, op.rows, std::max(line.height, 1));
    if (lower.number == down.low && upper.number != down.low) std::swap(upper, lower);
    upper.fill(op, line, columns, down.low);
    lower.fill(op, line, columns, down.high);
    for (int32_t column = 0; column < filled; ++column) {
      op.write(index, row, column,
               op.normalised(upper.colours[column].mixed(lower.colours[column], down.share)));
    }
    for (int32_t column = filled; column < op.columns; ++column) op.write(index, row, column, {});
  }
}

const Registration<CropLines> crop_lines;

}  // namespace

void CropLines::run(CpuCall& call) {
  allocate_outputs(call, rows, columns);
  call.parallel_for(line_count, int64_t{16} * rows * columns,
                    [&](int32_t index) { vectorised([index, own = *this] { draw_line(own, index); }); });
}

}  // namespace gf::ocr
