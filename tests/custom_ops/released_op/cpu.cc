#include "graphferry/entry_point.h"
#include "ops.h"

static const gf::Registration<KeepAbove<float>> keep_floats;
static const gf::Registration<KeepAbove<double>> keep_doubles;
static const gf::Registration<Echo> echo;

GF_LOCAL int version = 1;
GF_EXPORT int example_version() { return version; }

static_assert(gf::kMaxElements >= 1 << 30 && gf::kMaxStringBytes >= size_t{1} << 30);

template <class T>
void KeepAbove<T>::run(gf::CpuCall& call) {
  const gf::Shape shape = call.input_shape(0);
  gf::require_at_most(this->limit[0], "x", shape);
  if (this->mode != "all" || this->skip.size() > this->gains.size()) {
    throw gf::Refusal("cannot do " + this->mode + " with " + gf::to_string(shape));
  }

  const T* values = call.input<T>(0);
  int32_t* in_row = call.scratch<int32_t>(this->rows);
  call.parallel_for(this->rows, this->columns, [&](int64_t row) {
    const T* first = values + row * this->columns;
    gf::prefetch(first);
    auto is_kept = [&](T value) { return is_above(value, this->floor, this->strict); };
    gf::vectorised([&] { in_row[row] = std::count_if(first, first + this->columns, is_kept); });
  });

  int64_t found = 0;
  for (int32_t row = 0; row < this->rows; ++row) found += in_row[row];
  this->allocate_outputs(call, found);
  std::copy_n(this->x, found, this->kept);
  std::copy_n(in_row, this->rows, this->counts);
}

// A kernel may also reach its tensors by position, through the base class of both calls.
[[maybe_unused]] static uint64_t* echo_by_position(gf::Call& call, int64_t count) {
  const gf::Strings words = call.input_strings(0);
  gf::StringOutput echoes = call.output_strings(0, "echoes", {count});
  echoes.set_all(std::vector<std::string_view>(count, words.joined()));
  return call.output<uint64_t>(1, "lengths", {count});
}

void Echo::run(gf::CpuCall& call) {
  gf::require_few_bytes(words.joined().size());
  allocate_outputs(call);
  for (int32_t i = 0; i < count; ++i) {
    const std::string_view word = words[i];
    if (mask[i]) echoes.set(i, word);
    lengths[i] = word.size() + *bytes + signs[i];
  }
}
