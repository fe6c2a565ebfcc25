// An affine warp with the answers of OpenCV 4.10, which blends four pixels at positions that it rounds to
// 1/32 of a pixel. A task for each row.
#include <array>

#include "declarations.h"
#include "graphferry/portability.h"
#include "image/picture.h"

namespace gf::pictures {
namespace {

// A position is the sum of a term for the row and one for the column, each rounded to 1/1024 of a pixel.
int64_t in_1024ths(double term) {
  constexpr double kFarOutside = 1e18;
  return std::llrint(std::clamp(term * 1024, -kFarOutside, kFarOutside));
}

struct WarpedPosition {
  int64_t pixel;
  int32_t fraction;  // in 32nds

  explicit WarpedPosition(int64_t sum) : pixel((sum + 16) >> 10), fraction((sum + 16) >> 5 & 31) {}
};

template <class T>
struct WarpPicture : declared::WarpPicture<T> {
  using Declared = declared::WarpPicture<T>;
  using Declared::height, Declared::width;
  using Declared::picture, Declared::size;

  std::array<double, 3> to_x{}, to_y{};  // from a column, a row and 1 of the result, back into the picture

  void prepare() {
    require_picture("the picture", height, width, this->channels);
    require_result("the warped picture", size[0], size[1], this->channels);
    const double *m = this->transform, determinant = m[0] * m[4] - m[1] * m[3];
    const double inverse = determinant == 0 ? 0 : 1 / determinant;
    to_x = {m[4] * inverse, -m[1] * inverse};
    to_y = {-m[3] * inverse, m[0] * inverse};
    for (auto* to : {&to_x, &to_y}) {
      (*to)[2] = -(*to)[0] * m[2] - (*to)[1] * m[5];
      require(std::isfinite((*to)[2]), "transform and its inverse must be finite");
    }
  }

  void run(CpuCall& call) {
    const int64_t columns = size[1];
    this->allocate_outputs(call, size[0], columns);
    std::vector<std::array<int64_t, 2>> terms(columns);
    for (int64_t i = 0; i < columns; ++i) terms[i] = {in_1024ths(to_x[0] * i), in_1024ths(to_y[0] * i)};
    call.parallel_for(size[0], columns * this->channels, [&](int64_t row) {
      const int64_t x = in_1024ths(to_x[1] * row + to_x[2]), y = in_1024ths(to_y[1] * row + to_y[2]);
      vectorised([&, own = *this] {
        with_channels(own.channels, [&](auto channels) {
          T* out = own.warped + row * columns * channels;
          for (const auto& term : terms) {
            own.sample(WarpedPosition(y + term[1]), WarpedPosition(x + term[0]), channels, out);
            out += channels;
          }
        });
      });
    });
  }

 private:
  template <class Channels>
  void sample(WarpedPosition y, WarpedPosition x, Channels channels, T* __restrict out) const {
    static constexpr T kBlack[kMaxChannels] = {};
    auto pixel_at = [&](int64_t row, int64_t column) {
      const bool is_inside = row >= 0 && row < height && column >= 0 && column < width;
      return is_inside ? picture + (row * width + column) * channels : kBlack;
    };
    const T *a = pixel_at(y.pixel, x.pixel), *b = pixel_at(y.pixel, x.pixel + 1);
    const T *c = pixel_at(y.pixel + 1, x.pixel), *d = pixel_at(y.pixel + 1, x.pixel + 1);
    const int32_t down = y.fraction, up = 32 - down, right = x.fraction, left = 32 - right;
    for (int32_t i = 0; i < channels; ++i) {
      if constexpr (std::is_same_v<T, uint8_t>) {
        out[i] =
            (a[i] * (up * left) + b[i] * (up * right) + c[i] * (down * left) + d[i] * (down * right) + 512) >>
            10;
      } else {
        auto share = [](int32_t weight) { return weight / 1024.0f; };
        out[i] = a[i] * share(up * left) + b[i] * share(up * right) + c[i] * share(down * left) +
                 d[i] * share(down * right);
      }
    }
  }
};

const Registration<WarpPicture<uint8_t>> warp_bytes;
const Registration<WarpPicture<float>> warp_floats;

}  // namespace
}  // namespace gf::pictures
