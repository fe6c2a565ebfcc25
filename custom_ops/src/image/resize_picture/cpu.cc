// Resizing with the answers of `cv2.resize`. A task for each band of rows.
#include "declarations.h"
#include "graphferry/portability.h"
#include "image/picture.h"
#include "image/resize_picture/down.h"

namespace gf::pictures {
namespace {

enum class Method { kNearest, kLinear, kCubic, kArea, kLanczos };

Method method_named(const std::string& name) {
  if (name == "nearest") return Method::kNearest;
  if (name == "linear") return Method::kLinear;
  if (name == "cubic") return Method::kCubic;
  if (name == "area") return Method::kArea;
  if (name == "lanczos") return Method::kLanczos;
  throw Refusal("method must be nearest, linear, cubic, area or lanczos, not '" + name + "'");
}

template <class T>
struct ResizePicture : declared::ResizePicture<T> {
  using Declared = declared::ResizePicture<T>;
  using Declared::height, Declared::width, Declared::channels;
  using Declared::picture, Declared::size, Declared::scale, Declared::resized;
  static constexpr bool kIsBytes = std::is_same_v<T, uint8_t>;

  Method chosen{};
  Stretch y{}, x{};

  void read_attributes(const Attributes& node) {
    Declared::read_attributes(node);
    chosen = method_named(this->method);
  }

  void prepare() {
    require_picture("the picture", height, width, channels);
    const bool has_size = size[0] != 0 || size[1] != 0, has_scale = scale[0] != 0 || scale[1] != 0;
    int64_t after[] = {size[0], size[1]};
    for (int32_t axis = 0; has_scale && axis < 2; ++axis) {
      const bool is_in_range = scale[axis] >= 1.0 / kMaxSide && scale[axis] <= kMaxSide;
      require(is_in_range, "scale must be two zeros, or two numbers from 2^-20 to 2^20");
      const double scaled = (axis == 0 ? height : width) * scale[axis];
      if (!has_size) after[axis] = std::llrint(scaled);
      require(std::abs(after[axis] - scaled) < 1,
              "size must be the picture's times scale, rounded, or zeros");
    }
    require_result("the resized picture", after[0], after[1], channels);
    y = {height, static_cast<int32_t>(after[0]),
         has_scale ? scale[0] : static_cast<double>(after[0]) / height};
    x = {width, static_cast<int32_t>(after[1]), has_scale ? scale[1] : static_cast<double>(after[1]) / width};
  }

  void run(CpuCall& call) {
    this->allocate_outputs(call, y.after, x.after);
    if (y.after == height && x.after == width) {  // whatever the scale
      std::copy_n(picture, height * width * channels, resized);
      return;
    }
    switch (chosen) {
      case Method::kNearest:
        return pick_nearest(call);
      case Method::kLinear:
        if (y.step() == 2 && x.step() == 2) return average_blocks(call);
        using Position = std::conditional_t<kIsBytes, float, double>;
        return blend_pairs(call, linear_taps<Position>(y), linear_taps<Position>(x));
      case Method::kCubic:
        return filter<MixInFloats<T, 4>>(call, cubic_taps(y), cubic_taps(x));
      case Method::kArea:
        if (y.step() < 1 || x.step() < 1)
          return blend_pairs(call, growing_area_taps(y), growing_area_taps(x));
        return y.has_whole_step() && x.has_whole_step() ? average_blocks(call) : average_areas(call);
      case Method::kLanczos:
        return filter_as_dtype<MixEightInFixedPoint>(call, lanczos_taps(y), lanczos_taps(x));
    }
  }

 private:
  int32_t row_length() const { return x.after * channels; }
  T* resized_row(int32_t row) const { return resized + row * row_length(); }
  const T* picture_row(int32_t row) const { return picture + row * width * channels; }

  // Calls work(first row, end). A band is tall enough that few filtered rows are made for two bands.
  template <class Work>
  void in_bands(CpuCall& call, const Work& work) const {
    const int32_t band = std::max(64, y.after / 16);
    call.parallel_for((y.after + band - 1) / band, int64_t{band} * row_length(), [&](int32_t index) {
      vectorised([&] { work(index * band, std::min(y.after, (index + 1) * band)); });
    });
  }

  void pick_nearest(CpuCall& call) const {
    std::vector<int32_t> offsets(x.after);
    for (int32_t column = 0; column < x.after; ++column) offsets[column] = x.start_of(column) * channels;
    in_bands(call, [&](int32_t first, int32_t end) {
      with_channels(channels, [&](auto channels) {
        for (int32_t row = first; row < end; ++row) {
          const T* from = picture_row(y.start_of(row));
          T* to = resized_row(row);
          if (row > first && y.start_of(row) == y.start_of(row - 1)) {
            std::copy_n(resized_row(row - 1), row_length(), to);
            continue;
          }
          for (const int32_t offset : offsets) {
            std::memcpy(to, from + offset, channels * sizeof(T));
            to += channels;
          }
        }
      });
    });
  }

  void blend_pairs(CpuCall& call, Taps down, Taps across) const {
    across.snap_pairs_to_edges(width);
    filter_as_dtype<MixPairInFixedPoint>(call, std::move(down), std::move(across));
  }

  template <class MixInFixedPoint>
  void filter_as_dtype(CpuCall& call, Taps down, Taps across) const {
    if constexpr (kIsBytes) {
      down.round_to_fixed_point();
      across.round_to_fixed_point();
      filter<MixInFixedPoint>(call, down, across);
    } else {
      filter<MixInFloats<T, MixInFixedPoint::kTaps>>(call, down, across);
    }
  }

  template <class Mix>
  void filter(CpuCall& call, const Taps& down, const Taps& across) const {
    in_bands(call, [&](int32_t first, int32_t end) {
      FilteredRows<T, typename Mix::Filter, Mix::kTaps> filtered(picture, height, width, channels, across);
      for (int32_t row = first; row < end; ++row)
        mix_row<Mix>(filtered, down, row, row_length(), resized_row(row));
    });
  }

  void average_areas(CpuCall& call) const {
    const Taps down = shrinking_area_taps(y), across = shrinking_area_taps(x);
    in_bands(call, [&](int32_t first, int32_t end) {
      FilteredRows<T, FloatFilter<T, kAnyTaps>, 1> filtered(picture, height, width, channels, across);
      std::vector<float> sums;
      for (int32_t row = first; row < end; ++row) {
        sums.assign(row_length(), 0);
        for (int32_t k = 0; k < down.count[row]; ++k) {
          const float *values = filtered[down.first[row] + k], weight = down.weights_of(row)[k];
          for (size_t i = 0; i < sums.size(); ++i) sums[i] += values[i] * weight;
        }
        std::transform(sums.begin(), sums.end(), resized_row(row),
                       [](float sum) { return to_level<T>(sum); });
      }
    });
  }

  // The area method where the steps are whole. With `scale`, the picture's edge may cut the last blocks.
  void average_blocks(CpuCall& call) const {
    const int32_t tall = y.step(), wide = x.step();
    const bool rounds_ties_up = kIsBytes && tall == 2 && wide == 2 && channels != 2 && channels <= 4;
    if (rounds_ties_up && height == 2 * y.after && width == 2 * x.after)  // the same levels, sooner
      return blend_pairs(call, linear_taps<float>(y), linear_taps<float>(x));

    const float nudge = rounds_ties_up ? 0.125f : 0;
    in_bands(call, [&](int32_t first, int32_t end) {
      std::vector<std::conditional_t<kIsBytes, int32_t, float>> sums;  // down each column of a row of blocks
      for (int32_t row = first; row < end; ++row) {
        const int32_t top = y.start_of(row), rows = std::min(tall, height - top);
        const int32_t whole = rows == tall ? std::min(x.after, width / wide) : 0;
        sums.assign(picture_row(top), picture_row(top + 1));
        for (int32_t k = 1; k < rows; ++k)
          std::transform(sums.begin(), sums.end(), picture_row(top + k), sums.begin(), std::plus());
        with_channels(channels, [&, out = resized_row(row), sums = sums.data(),
                                 after = x.after](auto channels) {
          for (int32_t column = 0; column < after; ++column) {
            const int32_t left = std::min(column * wide, width - 1), columns = std::min(wide, width - left);
            const float area = rows * columns, share = 1 / area;
            for (int32_t i = 0; i < channels; ++i) {
              std::conditional_t<kIsBytes, int64_t, float> sum = 0;
              for (int32_t k = 0; k < columns; ++k) sum += sums[(left + k) * channels + i];
              out[column * channels + i] = to_level<T>(column < whole ? sum * share + nudge : sum / area);
            }
          }
        });
      }
    });
  }
};

const Registration<ResizePicture<uint8_t>> resize_bytes;
const Registration<ResizePicture<float>> resize_floats;

}  // namespace
}  // namespace gf::pictures
