// Cuts strings into tokens. An empty separator means whitespace or, with `at_any_byte`, every byte.
#include "declarations.h"
#include "text/words.h"

namespace gf::text {
namespace {

struct SplitStrings : declared::SplitStrings {
  std::vector<Text> found;

  void keep(Text token) {
    if (!skip_empty || !token.empty()) found.push_back(token);
  }

  void into_bytes(Text text) {
    for (size_t i = 0; i < text.size(); ++i) keep(text.substr(i, 1));
  }

  // Whatever follows the last permitted split is a token, even if it is empty.
  void at_whitespace(Text text) {
    for (int32_t splits = 0; splits != max_splits; ++splits) {
      text = without_leading_whitespace(text);
      if (text.empty()) return;
      const Text token = text.substr(0, text.find_first_of(kWhitespace));
      keep(token);
      text = without_leading_whitespace(text.substr(token.size()));
    }
    keep(text);
  }

  void at_separator(Text text, Text mark) {
    if (at_any_byte && text.empty()) return;
    for (int32_t splits = 0; splits != max_splits; ++splits) {
      const size_t at = at_any_byte ? text.find_first_of(mark) : text.find(mark);
      if (at == Text::npos) break;
      keep(text.substr(0, at));
      text.remove_prefix(at + (at_any_byte ? 1 : mark.size()));
    }
    keep(text);
  }

  void run(CpuCall& call) {
    const Text mark = separator[0];
    std::vector<int64_t> counts;
    for (int32_t i = 0; i < count; ++i) {
      const size_t before = found.size();
      if (mark.empty()) {
        at_any_byte ? into_bytes(strings[i]) : at_whitespace(strings[i]);
      } else {
        at_separator(strings[i], mark);
      }
      counts.push_back(found.size() - before);
    }
    allocate_outputs(call, found.size());
    tokens.set_all(found);
    std::copy(counts.begin(), counts.end(), token_counts);
  }
};

const Registration<SplitStrings> split_strings;

}  // namespace
}  // namespace gf::text
