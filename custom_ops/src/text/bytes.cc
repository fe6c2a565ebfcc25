// Between strings and their bytes, so that standard operators can work on those.
#include "declarations.h"

namespace gf::text {
namespace {

struct UnpackStrings : declared::UnpackStrings {
  void run(CpuCall& call) {
    const std::string_view joined = strings.joined();
    allocate_outputs(call, joined.size());
    std::copy(joined.begin(), joined.end(), bytes);
    for (int32_t i = 0; i < count; ++i) lengths[i] = strings[i].size();
  }
};

struct PackStrings : declared::PackStrings {
  void prepare() {
    size_t sum = 0;
    for (int32_t i = 0; i < count; ++i) {
      require(starts[i] >= 0 && lengths[i] >= 0 && lengths[i] <= total - starts[i],
              "each string must lie within the bytes");
      sum += lengths[i];
    }
    require_few_bytes(sum);
  }

  void run(CpuCall& call) {
    allocate_outputs(call);
    for (int32_t i = 0; i < count; ++i)
      strings.set(i, {reinterpret_cast<const char*>(bytes) + starts[i], static_cast<size_t>(lengths[i])});
  }
};

const Registration<UnpackStrings> unpack_strings;
const Registration<PackStrings> pack_strings;

}  // namespace
}  // namespace gf::text
