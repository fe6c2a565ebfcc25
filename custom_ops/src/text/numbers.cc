// Numbers to and from text, as C's printf and strtod have them, whatever the process's locale.
#include <cerrno>
#include <clocale>
#include <cstdio>
#include <cstdlib>

#include "declarations.h"
#include "text/words.h"

namespace gf::text {
namespace {

void exchange(std::string& text, Text from, Text to) {
  if (const size_t at = text.find(from); at != Text::npos) text.replace(at, from.size(), to);
}

template <class T>
T parse_number(Text given, Text decimal_point) {
  const Text start = without_leading_whitespace(given);
  std::string text(start.substr(0, start.find_last_not_of(kWhitespace) + 1));
  bool valid = !text.empty() && (decimal_point == "." || text.find(decimal_point) == Text::npos);
  exchange(text, ".", decimal_point);
  char* end;
  T number;
  errno = 0;
  if constexpr (std::is_same_v<T, float>) number = std::strtof(text.c_str(), &end);
  if constexpr (std::is_same_v<T, double>) number = std::strtod(text.c_str(), &end);
  if constexpr (std::is_same_v<T, int64_t>) number = std::strtoll(text.c_str(), &end, 10);
  if constexpr (std::is_same_v<T, uint64_t>) number = std::strtoull(text.c_str(), &end, 10);
  if constexpr (std::is_integral_v<T>) valid = valid && errno == 0 && (std::is_signed_v<T> || text[0] != '-');
  if (valid && end == text.data() + text.size()) return number;
  throw Refusal(excerpt(given) +
                (std::is_integral_v<T> ? " is not an integer in range" : " is not a number"));
}

template <class T>
struct ParseNumbers : declared::ParseNumbers<T> {
  void run(CpuCall& call) {
    const Text decimal_point = std::localeconv()->decimal_point;
    this->allocate_outputs(call);
    for (int32_t i = 0; i < this->count; ++i)
      this->numbers[i] = parse_number<T>(this->strings[i], decimal_point);
  }
};

template <class T>
struct FormatNumbers : declared::FormatNumbers<T> {
  static constexpr int32_t kWidest = 1 << 20;
  static constexpr bool kIsFloat = std::is_floating_point_v<T>;
  using Printed = std::conditional_t<kIsFloat, double,
                                     std::conditional_t<std::is_signed_v<T>, long long, unsigned long long>>;

  void prepare() {
    auto is_one_of = [](Text choices, Text text) {
      return text.size() == 1 && choices.find(text) != Text::npos;
    };
    require(this->flag.empty() || is_one_of(" +-0#", this->flag),
            "flag must be a space, +, -, 0 or #, or empty");
    require(is_one_of("efg", this->notation), "notation must be e, f or g");
    require(this->width >= 0 && this->width <= kWidest && this->precision <= kWidest,
            "width must be from 0 to 2^20, and precision at most that");
  }

  void run(CpuCall& call) {
    const std::string format = "%" + this->flag + "*.*" +
                               (kIsFloat              ? this->notation
                                : std::is_signed_v<T> ? "lld"
                                                      : "llu");
    const Text decimal_point = std::localeconv()->decimal_point;
    constexpr int32_t kLongestDouble = 330;
    std::vector<char> buffer(this->width + std::max(this->precision, 0) + kLongestDouble);
    this->allocate_outputs(call);
    for (int32_t i = 0; i < this->count; ++i) {
      std::snprintf(buffer.data(), buffer.size(), format.c_str(), this->width, this->precision,
                    static_cast<Printed>(this->numbers[i]));
      std::string text = buffer.data();
      exchange(text, decimal_point, ".");
      this->strings.set(i, text);
    }
  }
};

const Registration<ParseNumbers<float>> parse_float32;
const Registration<ParseNumbers<double>> parse_float64;
const Registration<ParseNumbers<int64_t>> parse_int64;
const Registration<ParseNumbers<uint64_t>> parse_uint64;
const Registration<FormatNumbers<double>> format_float64;
const Registration<FormatNumbers<int64_t>> format_int64;
const Registration<FormatNumbers<uint64_t>> format_uint64;

}  // namespace
}  // namespace gf::text
