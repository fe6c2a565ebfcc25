// Protobuf's wire format, one level at a time. Malformed bytes are refused.
#pragma once

#include "graphferry/runtime.h"
#include "text/words.h"

namespace gf::text {

enum WireType { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

struct Field {
  uint64_t number;
  int type;
  Text bytes;  // for a varint, its own
};

inline Text take_bytes(Text& rest, uint64_t count) {
  require(count <= rest.size(), "a record ends in the middle of a field");
  const Text taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

inline uint64_t take_varint(Text& rest) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const uint8_t byte = take_bytes(rest, 1)[0];
    number |= uint64_t{byte & 0x7fu} << shift;
    if (byte < 0x80) return number;
  }
  throw Refusal("a record has an integer of more than 10 bytes");
}

inline Field take_field(Text& rest) {
  const uint64_t tag = take_varint(rest);
  const int type = tag & 7;
  require(tag >> 3 != 0 && (type <= kDelimited || type == kFixed32), "a record is not a protobuf message");
  if (type != kVarint) {
    const uint64_t size = type == kDelimited ? take_varint(rest) : type == kFixed64 ? 8 : 4;
    return {tag >> 3, type, take_bytes(rest, size)};
  }
  const Text start = rest;
  take_varint(rest);
  return {tag >> 3, type, start.substr(0, start.size() - rest.size())};
}

// Visits the bytes of each string or message that has this field number.
template <class Visit>
void for_each_field(Text message, uint64_t number, Visit visit) {
  while (!message.empty()) {
    const Field field = take_field(message);
    if (field.number == number && field.type == kDelimited) visit(field.bytes);
  }
}

}  // namespace gf::text
