// Cuts records of comma-separated values (RFC 4180) into fields.
#include "declarations.h"
#include "text/words.h"

namespace gf::text {
namespace {

struct SplitCsv : declared::SplitCsv {
  void prepare() {
    require(delimiter.size() == 1, "delimiter must be one byte");
    require(columns > 0, "columns must be positive");
  }

  // Both leave `rest` at the delimiter, or empty.
  std::string take_plain(Text& rest) const {
    const Text field = rest.substr(0, rest.find(delimiter));
    require(field.find_first_of(quotes ? "\r\n\"" : "\r\n") == Text::npos,
            "a field without quotes may not hold a quote or a line break");
    rest.remove_prefix(field.size());
    return std::string(field);
  }

  std::string take_quoted(Text& rest) const {
    for (std::string field;; field += '"') {
      const size_t closing = rest.find('"', 1);
      require(closing != Text::npos, "a quoted field lacks its closing quote");
      field += rest.substr(1, closing - 1);
      rest.remove_prefix(closing + 1);
      if (rest.empty() || rest[0] == delimiter[0]) return field;
      require(rest[0] == '"', "a quote inside a field must be doubled");
    }
  }

  // Returns how many fields it met, and stops at the first that is not wanted.
  int32_t split(Text record, size_t first_field) {
    int32_t met = 0;
    for (Text rest = record; met < columns || !allow_more;) {
      rest.remove_prefix(std::min(rest.find_first_not_of("\r\n"), rest.size()));
      if (rest.empty()) return met + (!record.empty() && record.back() == delimiter[0]);
      if (met == columns) return met + 1;
      fields.set(first_field + met++, quotes && rest[0] == '"' ? take_quoted(rest) : take_plain(rest));
      rest.remove_prefix(!rest.empty());
    }
    return met;
  }

  void run(CpuCall& call) {
    allocate_outputs(call);
    for (int32_t i = 0; i < count; ++i) {
      if (split(records[i], static_cast<size_t>(i) * columns) == columns) continue;
      throw Refusal("expected " + std::to_string(columns) + " fields in " + excerpt(records[i]));
    }
  }
};

const Registration<SplitCsv> split_csv;

}  // namespace
}  // namespace gf::text
