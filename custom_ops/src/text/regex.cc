// Replaces, or splits at, the matches of a regular expression that exporter/composites/text/regex.py
// has compiled.
//
// It backtracks, so the first alternative wins as in RE2, but on a stack of its own, and it tries each fork
// once at each position. The time is therefore at most the program's length times the text's.
#include <array>

#include "declarations.h"
#include "text/words.h"

namespace gf::text {
namespace {

// A step is three numbers: one of these, and two operands.
enum Action : int32_t {
  kAccept,
  kCharacter,  // one that is in ranges[first:second], which lists where membership changes
  kFork,       // go to `first`, and failing that to `second`
  kJump,       // go forwards to `first`
  kMark,       // note the position as mark `first`: 2n and 2n + 1 enclose group n
  kAssert,     // the Place `first`
  kByte,
};
enum Place : int32_t { kTextStart, kTextEnd, kLineStart, kLineEnd, kWordEdge, kNoWordEdge };

struct Step {
  int32_t action, first, second;
};

constexpr int32_t kMarkCount = 20, kUnset = -1;

// RE2 matches no stray byte, but a class of all that is not ASCII takes overlong forms too.
constexpr int32_t kStrayByte = -1, kIrregular = 0x110000;

struct Character {
  int32_t code, size;
};

Character character_at(Text text, size_t at) {
  const uint8_t lead = text[at];
  if (lead < 0x80) return {lead, 1};
  const int32_t size = 2 + (lead >= 0xe0) + (lead >= 0xf0);
  if (lead < 0xc2 || lead > 0xf4 || at + size > text.size()) return {kStrayByte, 1};
  int32_t code = lead & 0x7f >> size;
  for (uint8_t byte : text.substr(at + 1, size - 1)) {
    if (byte >> 6 != 2) return {kStrayByte, 1};
    code = code << 6 | (byte & 0x3f);
  }
  constexpr int32_t kLowest[] = {0x80, 0x800, 0x10000};
  return {code < kLowest[size - 2] ? kIrregular : std::min(code, kIrregular), size};
}

class Matcher {
 public:
  Matcher(const std::vector<Step>& program, const int32_t* ranges) : program_(program), ranges_(ranges) {
    for (const Step& step : program) fork_numbers_.push_back(step.action == kFork ? forks_++ : 0);
  }

  void start(Text text) {
    constexpr size_t kMostTries = size_t{1} << 30;
    require((text.size() + 1) * forks_ <= kMostTries,
            "a string's length times the pattern's repeats and alternatives may be 2^30 at most");
    text_ = text;
    origin_ = 0;
    tried_.assign((text.size() + 1) * forks_, false);
  }

  // Finds the leftmost match at or after `from`.
  bool find(size_t from) {
    // Beyond an earlier match, what was tried has failed. Where that match ended, it may have succeeded.
    std::fill_n(tried_.begin() + from * forks_, forks_, false);
    marks_.fill(kUnset);
    for (size_t at = from; at <= text_.size(); ++at) {
      marks_[0] = at;
      if (matches_from(at)) return true;
    }
    return false;
  }

  // Makes `^` and `\b` take the text to start here, as after RE2's FindAndConsume.
  void consume(size_t end) { origin_ = end; }

  size_t match_start() const { return marks_[0]; }
  size_t match_end() const { return marks_[1]; }

  Text group(int number) const {
    const int32_t start = marks_[2 * number], end = marks_[2 * number + 1];
    return start == kUnset || end < start ? Text() : text_.substr(start, end - start);
  }

 private:
  // A way that is still to be tried or, if `step` is negative, the former position of mark ~step.
  struct Pending {
    int32_t step, at;
  };

  bool matches_from(int32_t at) {
    pending_.assign(1, {0, at});
    while (!pending_.empty()) {
      const Pending next = pending_.back();
      pending_.pop_back();
      if (next.step < 0) {
        marks_[~next.step] = next.at;
      } else if (follow(next.step, next.at)) {
        return true;
      }
    }
    return false;
  }

  void postpone(Pending way) {
    constexpr size_t kMostPending = size_t{1} << 26;
    require(pending_.size() < kMostPending, "one match may pass 2^26 repeats and groups at most");
    pending_.push_back(way);
  }

  bool follow(int32_t step, int32_t at) {
    const int32_t size = text_.size();
    while (true) {
      const auto [action, first, second] = program_[step];
      if (action == kAccept) return marks_[1] = at, true;
      if (action == kFork) {
        auto tried = tried_[at * forks_ + fork_numbers_[step]];
        if (tried) return false;
        tried = true;
        postpone({second, at});
      } else if (action == kMark) {
        postpone({~first, marks_[first]});
        marks_[first] = at;
      } else if (action == kAssert) {
        if (!is_at(first, at)) return false;
      } else if (action == kByte) {
        if (at++ == size) return false;
      } else if (action == kCharacter) {
        if (at == size) return false;
        const Character character = character_at(text_, at);
        const int32_t* changes = ranges_ + first;
        if ((std::upper_bound(changes, ranges_ + second, character.code) - changes) % 2 == 0) return false;
        at += character.size;
      }
      step = action == kFork || action == kJump ? first : step + 1;
    }
  }

  bool is_at(int32_t place, size_t at) const {
    auto is_word = [](char c) {
      return c == '_' || (c >= '0' && c <= '9') || ((c | 32) >= 'a' && (c | 32) <= 'z');
    };
    const char before = at > origin_ ? text_[at - 1] : '\n', after = at < text_.size() ? text_[at] : '\n';
    if (place == kTextStart || place == kTextEnd) return at == (place == kTextStart ? origin_ : text_.size());
    if (place == kLineStart || place == kLineEnd) return (place == kLineStart ? before : after) == '\n';
    return (is_word(before) != is_word(after)) == (place == kWordEdge);
  }

  const std::vector<Step>& program_;
  const int32_t* ranges_;
  std::vector<size_t> fork_numbers_;
  size_t forks_ = 0;
  Text text_;
  size_t origin_ = 0;
  std::vector<bool> tried_;
  std::vector<Pending> pending_;
  std::array<int32_t, kMarkCount> marks_;
};

// Only a fork may lead backwards, so every program ends.
bool is_sound(Step step, int32_t position, int32_t steps, int32_t bounds) {
  auto within = [](int32_t x, int32_t low, int32_t end) { return low <= x && x < end; };
  const auto [action, first, second] = step;
  if (action == kCharacter) return within(second, 0, bounds + 1) && within(first, 0, second + 1);
  if (action == kFork) return within(first, 0, steps) && within(second, 0, steps);
  if (action == kJump) return within(first, position + 1, steps);
  if (action == kMark) return within(first, 2, kMarkCount);
  return action == kAccept || action == kByte || (action == kAssert && within(first, 0, kNoWordEdge + 1));
}

std::vector<Step> checked_program(const int32_t* program, int32_t steps, int32_t bounds) {
  std::vector<Step> checked;
  for (int32_t i = 0; i < steps; ++i) {
    checked.push_back({program[3 * i], program[3 * i + 1], program[3 * i + 2]});
    require(is_sound(checked.back(), i, steps, bounds), "the program has a step that is out of range");
  }
  require(steps > 0 && checked.back().action == kAccept, "the program must end by accepting");
  return checked;
}

struct ReplaceMatches : declared::ReplaceMatches {
  std::vector<Step> checked;

  void prepare() {
    checked = checked_program(program, steps, bounds);
    for (size_t at = rewrite.find('\\'); at != Text::npos; at = rewrite.find('\\', at + 2)) {
      const char next = rewrite[at + 1];
      require(next == '\\' || (next >= '0' && next <= '9'), "in rewrite, \\ must come before a digit or \\");
    }
  }

  void append_rewrite(const Matcher& matcher, std::string& result) const {
    for (size_t at = 0; at < rewrite.size(); ++at) {
      const bool is_group = rewrite[at] == '\\' && rewrite[++at] != '\\';
      result += is_group ? matcher.group(rewrite[at] - '0') : Text(&rewrite[at], 1);
      require_few_bytes(result.size());
    }
  }

  std::string replace(Matcher& matcher, Text text) const {
    std::string result;
    size_t copied = 0, last_end = Text::npos;
    matcher.start(text);
    for (size_t from = 0; matcher.find(from);) {
      if (matcher.match_end() == last_end) {  // An empty match may not touch the one before it.
        if (from == text.size()) break;
        const Character next = character_at(text, from);
        from += next.code == kIrregular ? 1 : next.size;
        continue;
      }
      result += text.substr(copied, matcher.match_start() - copied);
      append_rewrite(matcher, result);
      copied = from = last_end = matcher.match_end();
      if (!every) break;
    }
    return result += text.substr(copied);
  }

  void run(CpuCall& call) {
    allocate_outputs(call);
    Matcher matcher(checked, ranges);
    for (int32_t i = 0; i < count; ++i) replaced.set(i, replace(matcher, strings[i]));
  }
};

// Gives the matches, and what lies between them unless that is empty.
struct SplitAtMatches : declared::SplitAtMatches {
  struct Part {
    size_t start, end;
    bool is_match;
  };
  std::vector<Part> found;
  std::vector<Text> texts;

  void keep(Text text, Part part) {
    if (part.start == part.end) return;
    found.push_back(part);
    texts.push_back(text.substr(part.start, part.end - part.start));
  }

  void split(Matcher& matcher, Text text) {
    size_t from = 0;
    for (matcher.start(text); matcher.find(from); matcher.consume(from)) {
      require(matcher.match_start() < matcher.match_end(), "the pattern matched an empty string");
      keep(text, {from, matcher.match_start(), false});
      keep(text, {matcher.match_start(), matcher.match_end(), true});
      from = matcher.match_end();
    }
    keep(text, {from, text.size(), false});
  }

  void run(CpuCall& call) {
    const std::vector<Step> checked = checked_program(program, steps, bounds);
    Matcher matcher(checked, ranges);
    std::vector<int64_t> counts;
    for (int32_t i = 0; i < count; ++i) {
      const size_t before = found.size();
      split(matcher, strings[i]);
      counts.push_back(found.size() - before);
    }
    allocate_outputs(call, found.size());
    parts.set_all(texts);
    for (size_t i = 0; i < found.size(); ++i) {
      is_match[i] = found[i].is_match, starts[i] = found[i].start, ends[i] = found[i].end;
    }
    std::copy(counts.begin(), counts.end(), part_counts);
  }
};

const Registration<ReplaceMatches> replace_matches;
const Registration<SplitAtMatches> split_at_matches;

}  // namespace
}  // namespace gf::text
