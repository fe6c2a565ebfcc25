// The wanted features of serialized tf.Example or tf.SequenceExample records.
//
// Values come out by feature, then by record. `steps` is -1 where a record lacks a feature. `lengths` has one
// count of values for each feature and record or, with `sequences`, for each step.
#include <cstring>
#include <optional>
#include <unordered_map>

#include "declarations.h"
#include "text/wire.h"

namespace gf::text {
namespace {

// The field numbers of a Feature's lists.
enum FeatureKind : int64_t { kBytesList = 1, kFloatList = 2, kInt64List = 3 };

struct ReadFeatures : declared::ReadFeatures {
  std::unordered_map<Text, size_t> positions;  // of the keys
  std::vector<int64_t> found_steps, found_lengths, found_integers;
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
  std::vector<std::optional<Text>> locate() const {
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

  void run(CpuCall& call) {
    const std::vector<std::optional<Text>> entries = locate();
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

const Registration<ReadFeatures> read_features;

}  // namespace
}  // namespace gf::text
