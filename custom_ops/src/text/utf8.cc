// Code points of UTF-8. As Unicode advises, the longest start of a valid sequence counts as one fault: -1.
#include "declarations.h"
#include "text/words.h"

namespace gf::text {
namespace {

int32_t take_code_point(Text text, size_t& at) {
  const uint8_t lead = text[at++];
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return -1;
  // These bounds rule out overlong forms, surrogates and what lies beyond U+10FFFF.
  uint8_t lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  uint8_t highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  int trailing = 1 + (lead >= 0xe0) + (lead >= 0xf0);
  int32_t code = lead & 0x3f >> trailing;
  for (; trailing > 0; --trailing, ++at, lowest = 0x80, highest = 0xbf) {
    const uint8_t byte = at < text.size() ? text[at] : 0;
    if (byte < lowest || byte > highest) return -1;
    code = code << 6 | (byte & 0x3f);
  }
  return code;
}

struct DecodeUtf8 : declared::DecodeUtf8 {
  template <class Visit>
  void for_each_code_point(Visit visit) const {
    for (int32_t i = 0; i < count; ++i) {
      const Text text = strings[i];
      for (size_t at = 0, start = 0; at < text.size(); start = at) visit(i, start, take_code_point(text, at));
    }
  }

  void run(CpuCall& call) {
    int64_t total = 0, next = 0;
    for_each_code_point([&](int32_t, size_t, int32_t) { ++total; });
    allocate_outputs(call, total);
    std::fill_n(lengths, count, 0);
    for_each_code_point([&](int32_t string, size_t offset, int32_t code) {
      ++lengths[string];
      offsets[next] = offset;
      codes[next++] = code;
    });
  }
};

const Registration<DecodeUtf8> decode_utf8;

}  // namespace
}  // namespace gf::text
