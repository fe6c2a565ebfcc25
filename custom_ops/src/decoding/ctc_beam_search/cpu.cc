// CTC prefix beam search, with a task for each sequence. It prunes in the order that TensorFlow does,
// which decides what a narrow beam keeps. All probabilities are logarithms.
#include <functional>

#include "declarations.h"

namespace gf::ctc_beam_search {
namespace {

constexpr float kImpossible = -INFINITY;
constexpr int32_t kNone = -1;

float log_sum(float a, float b) {
  if (a == kImpossible || b == kImpossible) return a == kImpossible ? b : a;
  return a > b ? a + std::log1p(std::exp(b - a)) : b + std::log1p(std::exp(a - b));
}

// The probability of a prefix, and its parts by whether the last step was a blank.
struct Odds {
  float total = kImpossible, blank = kImpossible, label = kImpossible;

  bool is_alive() const { return total != kImpossible; }
};

// A node of the tree of all prefixes that were ever in the beam.
struct Prefix {
  int32_t parent = kNone, label = kNone, first_child = kNone, next_sibling = kNone;
  Odds before{}, now{};

  // A label can follow itself only after a blank.
  float leading_to(int32_t next) const { return next == label ? before.blank : before.total; }
};

struct Entry {
  float total;
  int32_t prefix;

  bool operator>(const Entry& other) const {
    return total > other.total || (total == other.total && prefix < other.prefix);
  }
};

class Search {
 public:
  Search(int32_t classes, int32_t width) : blank_(classes - 1), width_(width), child_with_(classes, kNone) {
    prefixes_.emplace_back().now = {0, 0, kImpossible};
    beam_.push_back({0, 0});
  }

  void step(const float* logits) {
    const float greatest = *std::max_element(logits, logits + blank_ + 1);
    float sum = 0;
    for (int32_t i = 0; i <= blank_; ++i) sum += std::exp(logits[i] - greatest);
    logits_ = logits, offset_ = greatest + std::log(sum);

    const std::vector<Entry> previous = take_best_first();
    for (const Entry& entry : previous) prefixes_[entry.prefix].before = prefixes_[entry.prefix].now;
    for (const Entry& entry : previous) stay(entry.prefix);
    for (const Entry& entry : previous) {
      if (has_room_for(prefixes_[entry.prefix].before.total)) grow(entry.prefix);
    }
  }

  // Empties the beam.
  std::vector<Entry> take_best_first() {
    std::sort_heap(beam_.begin(), beam_.end(), std::greater());
    std::vector<Entry> taken;
    taken.swap(beam_);
    return taken;
  }

  void spell(int32_t prefix, int64_t* labels) const {
    int64_t* end = labels;
    for (; prefix != 0; prefix = prefixes_[prefix].parent) *end++ = prefixes_[prefix].label;
    std::reverse(labels, end);
  }

 private:
  bool is_full() const { return static_cast<int32_t>(beam_.size()) == width_; }

  bool has_room_for(float total) const { return total > (is_full() ? beam_.front().total : kImpossible); }

  void admit(int32_t prefix) {
    if (is_full()) {
      prefixes_[beam_.front().prefix].now = {};
      std::pop_heap(beam_.begin(), beam_.end(), std::greater());
      beam_.pop_back();
    }
    beam_.push_back({prefixes_[prefix].now.total, prefix});
    std::push_heap(beam_.begin(), beam_.end(), std::greater());
  }

  // The step is a blank, repeats the last label, or brings the parent up to this prefix.
  void stay(int32_t index) {
    Prefix& prefix = prefixes_[index];
    if (prefix.parent != kNone) {
      const Prefix& parent = prefixes_[prefix.parent];
      if (parent.now.is_alive())
        prefix.now.label = log_sum(prefix.now.label, parent.leading_to(prefix.label));
      prefix.now.label += logits_[prefix.label] - offset_;
    }
    prefix.now.blank = prefix.before.total + logits_[blank_] - offset_;
    prefix.now.total = log_sum(prefix.now.blank, prefix.now.label);
    admit(index);
  }

  // Offers the beam each longer prefix that is not in it.
  void grow(int32_t index) {
    const Prefix parent = prefixes_[index];
    for (int32_t i = parent.first_child; i != kNone; i = prefixes_[i].next_sibling)
      child_with_[prefixes_[i].label] = i;
    for (int32_t label = 0; label < blank_; ++label) {
      int32_t child = child_with_[label];
      child_with_[label] = kNone;
      if (child != kNone && prefixes_[child].now.is_alive()) continue;
      const float total = logits_[label] - offset_ + parent.leading_to(label);
      if (has_room_for(total)) {
        if (child == kNone) child = add_child(index, label);
        prefixes_[child].now = {total, kImpossible, total};
        admit(child);
      } else if (child != kNone) {
        prefixes_[child].before = {};  // It has just been pushed out, and will not grow either.
      }
    }
  }

  int32_t add_child(int32_t parent, int32_t label) {
    require(prefixes_.size() < kMaxElements / sizeof(Prefix), "the search is too large: narrow the beam");
    prefixes_.push_back({parent, label, kNone, prefixes_[parent].first_child});
    return prefixes_[parent].first_child = static_cast<int32_t>(prefixes_.size()) - 1;
  }

  const int32_t blank_, width_;
  std::vector<Prefix> prefixes_;
  std::vector<Entry> beam_;          // a heap, with the worst in front
  std::vector<int32_t> child_with_;  // by label, for the prefix that is growing
  const float* logits_ = nullptr;
  float offset_ = 0;
};

struct CtcBeamSearch : declared::CtcBeamSearch {
  void prepare() const {
    require(classes > 0, "there must be a class for the blank");
    require(0 < top_paths && top_paths <= beam_width, "top_paths must be from 1 to beam_width");
    for (int32_t i = 0; i < sequences; ++i) {
      require(0 <= lengths[i] && lengths[i] <= steps, "lengths must be from 0 to the number of steps");
    }
  }

  void decode(int32_t sequence) const {
    Search search(classes, beam_width);
    for (int32_t step = 0; step < lengths[sequence]; ++step) {
      search.step(logits + (step * sequences + sequence) * classes);
    }
    const std::vector<Entry> best = search.take_best_first();
    require(top_paths <= static_cast<int32_t>(best.size()), "a sequence has fewer than top_paths paths");
    for (int32_t rank = 0; rank < top_paths; ++rank) {
      int64_t* path = paths + (rank * sequences + sequence) * steps;
      std::fill_n(path, steps, kNone);
      search.spell(best[rank].prefix, path);
      log_probabilities[sequence * top_paths + rank] = best[rank].total;
    }
  }

  void run(CpuCall& call) {
    allocate_outputs(call);
    const int64_t cost = int64_t{steps} * classes * std::min(beam_width, 1 << 16);
    call.parallel_for(sequences, cost, [&](int32_t sequence) { decode(sequence); });
  }
};

const Registration<CtcBeamSearch> registration;

}  // namespace
}  // namespace gf::ctc_beam_search
