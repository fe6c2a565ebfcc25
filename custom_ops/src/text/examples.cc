// The wanted features of serialized tf.Example or tf.SequenceExample records.
//
// ReadFeatures gives values by feature, then by record. `steps` is -1 where a record lacks a feature.
// `lengths` has one count of values for each feature and record or, with `sequences`, for each step.
//
// ReadFixedFeatures gives each record a row, in which each feature has `sizes` columns. They are blank unless
// the record has just so many values. `lengths` says how many it has, or is -1 where it lacks the feature.
#include <cstring>
#include <optional>
#include <unordered_map>

#include "declarations.h"
#include "text/wire.h"

namespace gf::text {
namespace {

// The field numbers of a Feature's lists.
enum FeatureKind : int64_t { kBytesList = 1, kFloatList = 2, kInt64List = 3 };

template <class Declared>
struct Reader : Declared {
  using Declared::count, Declared::features, Declared::keys, Declared::kinds, Declared::records;

  std::unordered_map<Text, size_t> positions;  // of the keys
  std::vector<int64_t> found_lengths, found_integers;
  std::vector<float> found_floats;
  std::vector<Text> found_strings;

  void prepare() {
    require(kinds.size() == static_cast<size_t>(features), "there must be one kind for each key");
    require_at_most(1 << 26, "features by records", {features, count});
    for (int32_t i = 0; i < features; ++i) {
      require(kBytesList <= kinds[i] && kinds[i] <= kInt64List, "kinds must be 1, 2 or 3");
      require(positions.emplace(keys[i], i).second, "keys must differ");
    }
  }

  // The last entry for a key wins, but the first `dense` features pass over an entry without a list.
  std::vector<std::optional<Text>> locate(int32_t dense, bool sequences) const {
    std::vector<std::optional<Text>> entries(static_cast<size_t>(features) * count);
    for (int32_t record = 0; record < count; ++record) {
      for_each_field(records[record], sequences ? 2 : 1, [&](Text map) {
        for_each_field(map, 1, [&](Text entry) {
          Text key, value;
          for_each_field(entry, 1, [&](Text bytes) { key = bytes; });
          for_each_field(entry, 2, [&](Text bytes) { value = bytes; });
          const auto wanted = positions.find(key);
          if (wanted == positions.end()) return;
          if (!value.empty() || static_cast<int64_t>(wanted->second) >= dense)
            entries[wanted->second * count + record] = value;
        });
      });
    }
    return entries;
  }

  void read_numbers(Text packed, int64_t kind) {
    for (; !packed.empty(); ++found_lengths.back()) {
      if (kind == kInt64List) {
        found_integers.push_back(take_varint(packed));
      } else {
        const uint32_t bits = little_endian(take_bytes(packed, 4));
        std::memcpy(&found_floats.emplace_back(), &bits, 4);
      }
    }
  }

  // TensorFlow's reader and protobuf's disagree on a list that comes in several parts, so that is refused.
  void read_feature(Text feature, int32_t position) {
    auto expect = [&](bool holds, const char* problem) {
      if (!holds) throw Refusal("the feature " + excerpt(keys[position]) + problem);
    };
    found_lengths.push_back(0);
    if (feature.empty()) return;
    const int64_t kind = kinds[position];
    const Field list = take_field(feature);
    constexpr const char* kExpected[] = {" must be a bytes_list", " must be a float_list",
                                         " must be an int64_list"};
    expect(list.type == kDelimited && list.number == static_cast<uint64_t>(kind), kExpected[kind - 1]);
    expect(feature.empty(), " has more than one list");
    for (Text rest = list.bytes; !rest.empty();) {
      const bool is_first = rest.size() == list.bytes.size();
      const Field item = take_field(rest);
      const bool is_packed = item.type == kDelimited && is_first && rest.empty();
      const int alone = kind == kBytesList ? kDelimited : kind == kFloatList ? kFixed32 : kVarint;
      expect(item.number == 1 && (is_packed || item.type == alone), " has a malformed list");
      if (kind == kBytesList) {
        found_strings.push_back(item.bytes);
        ++found_lengths.back();
      } else {
        read_numbers(item.bytes, kind);
      }
    }
  }
};

struct ReadFeatures : Reader<declared::ReadFeatures> {
  void run(CpuCall& call) {
    const std::vector<std::optional<Text>> entries = locate(dense, sequences);
    std::vector<int64_t> found_steps;
    for (size_t i = 0; i < entries.size(); ++i) {
      const size_t before = found_lengths.size();
      auto read = [&](Text feature) { read_feature(feature, i / count); };
      const Text entry = entries[i].value_or(Text());
      sequences ? for_each_field(entry, 1, read) : read(entry);
      found_steps.push_back(entries[i] ? static_cast<int64_t>(found_lengths.size() - before) : -1);
    }
    allocate_outputs(call, found_lengths.size(), found_strings.size(), found_floats.size(),
                     found_integers.size());
    std::copy(found_steps.begin(), found_steps.end(), steps);
    std::copy(found_lengths.begin(), found_lengths.end(), lengths);
    std::copy(found_floats.begin(), found_floats.end(), floats);
    std::copy(found_integers.begin(), found_integers.end(), integers);
    strings.set_all(found_strings);
  }
};

struct ReadFixedFeatures : Reader<declared::ReadFixedFeatures> {
  void run(CpuCall& call) {
    require(sizes.size() == kinds.size(), "there must be one size for each key");
    std::vector<int64_t> first_columns;
    int64_t widths[kInt64List + 1] = {};  // by kind
    for (int32_t i = 0; i < features; ++i) {
      require(0 <= sizes[i] && sizes[i] <= kMaxElements, "a size is negative or too large");
      first_columns.push_back(widths[kinds[i]]);
      widths[kinds[i]] += sizes[i];
    }
    const std::vector<std::optional<Text>> entries = locate(features, false);
    allocate_outputs(call, widths[kBytesList], widths[kFloatList], widths[kInt64List]);
    std::fill_n(floats, count * widths[kFloatList], 0.0f);
    std::fill_n(integers, count * widths[kInt64List], 0);

    for (size_t i = 0; i < entries.size(); ++i) {
      const int32_t position = i / count, record = i % count;
      found_lengths.clear(), found_strings.clear(), found_floats.clear(), found_integers.clear();
      read_feature(entries[i].value_or(Text()), position);
      lengths[record * features + position] = entries[i] ? found_lengths.back() : -1;
      if (found_lengths.back() != sizes[position]) continue;
      // Only the feature's own kind has any values.
      const int64_t start = record * widths[kinds[position]] + first_columns[position];
      for (size_t k = 0; k < found_strings.size(); ++k) strings.set(start + k, found_strings[k]);
      for (size_t k = 0; k < found_floats.size(); ++k) floats[start + k] = found_floats[k];
      for (size_t k = 0; k < found_integers.size(); ++k) integers[start + k] = found_integers[k];
    }
  }
};

const Registration<ReadFeatures> read_features;
const Registration<ReadFixedFeatures> read_fixed_features;

}  // namespace
}  // namespace gf::text
