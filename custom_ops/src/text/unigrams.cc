// tensorflow-text's "fast" SentencePiece: normalizes each string, then finds the pieces with the best total
// score. It works on bytes, so its answers are not always those of SentencePiece's own library.
#include <algorithm>

#include "declarations.h"
#include "text/words.h"

namespace gf::text {
namespace {

// A double-array trie, as darts-clone lays it out.
struct DoubleArray {
  const int32_t* units;
  uint32_t size;

  uint32_t base(uint32_t node) const {
    const uint32_t unit = units[node];
    return node ^ (unit >> 10 << ((unit & 0x200) >> 6));
  }

  // Calls `visit(length, value)` for each key that `text` starts with, from the shortest.
  template <class Visit>
  void for_each_prefix(Text text, Visit visit) const {
    constexpr size_t kLongestKey = 1 << 10;  // so that a cycle cannot make the time quadratic
    uint32_t at = size > 0 ? base(0) : 0;
    for (size_t i = 0; i < std::min(text.size(), kLongestKey); ++i) {
      const uint8_t byte = text[i];
      const uint32_t node = at ^ byte;
      if (node >= size || (units[node] & 0x800000ff) != byte || (at = base(node)) >= size) return;
      if (units[node] & 0x100) visit(i + 1, units[at] & 0x7fffffff);
    }
  }
};

struct SplitUnigrams : declared::SplitUnigrams {
  static constexpr Text kSpaces = " \t\r\n";

  // The best path that ends at a byte.
  struct Path {
    float score = 0;
    int32_t last_piece = -1;
    int32_t last_start = -1;  // -1 until a path gets here
  };

  std::string with_rules_applied(Text text) const {
    const Text pool(reinterpret_cast<const char*>(replacements), replacement_bytes);
    std::string result;
    while (!text.empty()) {
      size_t taken = 1;
      Text given = text.substr(0, 1);
      DoubleArray{rules, uint32_t(rule_units)}.for_each_prefix(text, [&](size_t length, size_t start) {
        require(start < pool.size(), "a rule's replacement is out of range");
        taken = length;
        given = pool.substr(start, pool.find('\0', start) - start);
      });
      require_few_bytes((result += given).size());
      text.remove_prefix(taken);
    }
    return result;
  }

  std::string with_spaces_marked(Text text) const {
    std::string result;
    for (size_t at = 0, end; at < text.size(); at = end) {
      const bool is_space = kSpaces.find(text[at]) != Text::npos;
      end = is_space && merge_spaces ? text.find_first_not_of(kSpaces, at) : at + 1;
      if (end == Text::npos) break;
      if (is_space && escape_spaces) {
        result += "\xe2\x96\x81";
      } else {
        result += end > at + 1 ? ' ' : text[at];
      }
    }
    require_few_bytes(result.size());
    return result;
  }

  void append_pieces(Text text, std::vector<int32_t>& found) const {
    const DoubleArray trie{pieces, uint32_t(piece_units)};
    std::vector<Path> best(text.size() + 1);
    auto offer = [&](size_t end, Path path) {
      if (best[end].last_start < 0 || best[end].score < path.score) best[end] = path;
    };
    for (int32_t at = 0; at < static_cast<int32_t>(text.size()); ++at) {
      const Path here = best[at];
      if (at > 0 && here.last_start < 0) continue;
      if (unknown_id >= 0) {  // Unknown bytes in a row are one piece.
        const int32_t start = here.last_piece == unknown_id ? here.last_start : at;
        offer(at + 1, {here.score + unknown_score, unknown_id, start});
      }
      trie.for_each_prefix(text.substr(at), [&](size_t length, int32_t id) {
        require(id < vocabulary_size, "a piece has no score");
        offer(at + length, {here.score + scores[id], id, at});
      });
    }
    const size_t first = found.size();
    for (size_t end = text.size(); best[end].last_start >= 0; end = best[end].last_start) {
      found.push_back(best[end].last_piece);
    }
    std::reverse(found.begin() + first, found.end());
  }

  void run(CpuCall& call) {
    std::vector<int32_t> found;
    std::vector<int64_t> counts;
    for (int32_t i = 0; i < count; ++i) {
      const size_t before = found.size();
      const std::string text = std::string(add_space && !texts[i].empty() ? " " : "").append(texts[i]);
      append_pieces(with_spaces_marked(with_rules_applied(text)), found);
      counts.push_back(found.size() - before);
    }
    allocate_outputs(call, found.size());
    std::copy(found.begin(), found.end(), ids);
    std::copy(counts.begin(), counts.end(), piece_counts);
  }
};

const Registration<SplitUnigrams> split_unigrams;

}  // namespace
}  // namespace gf::text
