// The 64-bit hashes behind TensorFlow's and Paddle's hash buckets.
#include "declarations.h"
#include "text/words.h"

namespace gf::text {
namespace {

uint64_t word(Text text, size_t at) { return little_endian({text.data() + at, 8}); }
uint64_t rotate_right(uint64_t x, int bits) { return x >> bits | x << (64 - bits); }
uint64_t rotate_left(uint64_t x, int bits) { return rotate_right(x, 64 - bits); }
uint64_t fold(uint64_t x) { return x ^ x >> 47; }

// FarmHash's Fingerprint64, which treats each range of lengths in a way of its own.
namespace farm {

constexpr uint64_t k0 = 0xc3a5c85c97cb3127, k1 = 0xb492b66fbe98f273, k2 = 0x9ae16a3b2f90404f;

struct Pair {
  uint64_t low = 0, high = 0;
};

uint64_t merge(Pair pair, uint64_t factor) {
  return fold((pair.high ^ fold((pair.low ^ pair.high) * factor)) * factor) * factor;
}

uint64_t up_to_16(Text text, uint64_t factor) {
  const size_t size = text.size();
  auto piece = [&](size_t at, size_t bytes) { return little_endian(text.substr(at, bytes)); };
  if (size == 0) return k2;
  if (size < 4) {
    const uint64_t front = piece(0, 1) + (piece(size / 2, 1) << 8), back = size + (piece(size - 1, 1) << 2);
    return fold(front * k2 ^ back * k0) * k2;
  }
  if (size < 8) return merge({size + (piece(0, 4) << 3), piece(size - 4, 4)}, factor);
  const uint64_t front = word(text, 0) + k2, back = word(text, size - 8);
  return merge({rotate_right(back, 37) * factor + front, (rotate_right(front, 25) + back) * factor}, factor);
}

Pair stir(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t offset) {
  return {rotate_right(a + b, 43) + rotate_right(c, 30) + d, a + rotate_right(b + offset, 18) + c};
}

uint64_t up_to_64(Text text, uint64_t factor) {
  const size_t size = text.size();
  auto from_end = [&](size_t bytes) { return word(text, size - bytes); };
  const uint64_t first = word(text, 0) * (size <= 32 ? k1 : k2);
  const Pair outer = stir(first, word(text, 8), from_end(8) * factor, from_end(16) * k2, k2);
  const uint64_t merged = merge(outer, factor);
  if (size <= 32) return merged;
  return merge(stir(word(text, 16) * factor, word(text, 24), (outer.low + from_end(32)) * factor,
                    (merged + from_end(24)) * factor, first),
               factor);
}

Pair absorb_32(Text bytes, uint64_t low, uint64_t high) {
  const uint64_t head = low + word(bytes, 0), sum = head + word(bytes, 8) + word(bytes, 16);
  const uint64_t tail = word(bytes, 24);
  return {sum + tail, rotate_right(high + head + tail, 21) + rotate_right(sum, 44) + head};
}

struct State {
  uint64_t x, y, z;
  Pair v = {}, w = {};

  void absorb_64(Text block, uint64_t factor, uint64_t weight) {
    const uint64_t new_z = rotate_right(x + y + v.low + word(block, 8), 37) * factor ^ w.high * weight;
    y = rotate_right(y + v.high + word(block, 48), 42) * factor + v.low * weight + word(block, 40);
    x = rotate_right(z + w.low, 33) * factor;
    z = new_z;
    v = absorb_32(block, v.high * factor, z + w.low);
    w = absorb_32(block.substr(32), x + w.high, y + word(block, 16));
  }
};

uint64_t beyond_64(Text text) {
  constexpr uint64_t kSeed = 81, kStart = kSeed * k1 + 113;
  State state{kSeed * k2 + word(text, 0), kStart, fold(kStart * k2 + 113) * k2};
  for (size_t at = 0; at + 64 < text.size(); at += 64) state.absorb_64(text.substr(at), k1, 1);

  auto& [x, y, z, v, w] = state;
  const uint64_t factor = k1 + (z & 0xff) * 2;
  w.low += (text.size() - 1) % 64;
  v.low += w.low;
  w.low += v.low;
  state.absorb_64(text.substr(text.size() - 64), factor, 9);
  return merge({merge({v.low, w.low}, factor) + fold(y) * k0 + z, merge({v.high, w.high}, factor) + x},
               factor);
}

}  // namespace farm

uint64_t farmhash(Text text, uint64_t, uint64_t) {
  const uint64_t factor = farm::k2 + text.size() * 2;
  if (text.size() > 64) return farm::beyond_64(text);
  return text.size() > 16 ? farm::up_to_64(text, factor) : farm::up_to_16(text, factor);
}

// MurmurHash64A.
uint64_t murmur(Text text, uint64_t seed, uint64_t) {
  constexpr uint64_t kFactor = 0xc6a4a7935bd1e995;
  uint64_t hash = seed ^ text.size() * kFactor;
  for (; text.size() >= 8; text.remove_prefix(8))
    hash = (hash ^ fold(word(text, 0) * kFactor) * kFactor) * kFactor;
  if (!text.empty()) hash = (hash ^ little_endian(text)) * kFactor;
  return fold(fold(hash) * kFactor);
}

// SipHash-2-4.
uint64_t siphash(Text text, uint64_t low_key, uint64_t high_key) {
  uint64_t a = low_key ^ 0x736f6d6570736575, b = high_key ^ 0x646f72616e646f6d;
  uint64_t c = low_key ^ 0x6c7967656e657261, d = high_key ^ 0x7465646279746573;
  auto mix = [](uint64_t& sum, uint64_t& other, int bits) {
    other = rotate_left(other, bits) ^ (sum += other);
  };
  auto rounds = [&](int count) {
    while (count-- > 0) {
      mix(a, b, 13), mix(c, d, 16), a = rotate_left(a, 32);
      mix(c, b, 17), mix(a, d, 21), c = rotate_left(c, 32);
    }
  };
  auto absorb = [&](uint64_t message) { d ^= message, rounds(2), a ^= message; };

  const uint64_t size = text.size();
  for (; text.size() >= 8; text.remove_prefix(8)) absorb(word(text, 0));
  absorb(little_endian(text) | size << 56);
  c ^= 0xff;
  rounds(4);
  return a ^ b ^ c ^ d;
}

// XXH64.
uint64_t xxhash(Text text, uint64_t seed, uint64_t) {
  constexpr uint64_t p1 = 0x9e3779b185ebca87, p2 = 0xc2b2ae3d27d4eb4f, p3 = 0x165667b19e3779f9;
  constexpr uint64_t p4 = 0x85ebca77c2b2ae63, p5 = 0x27d4eb2f165667c5;
  auto scramble = [](uint64_t lane, uint64_t input) { return rotate_left(lane + input * p2, 31) * p1; };
  const uint64_t size = text.size();
  uint64_t hash = seed + p5;
  if (size >= 32) {
    uint64_t lanes[] = {seed + p1 + p2, seed + p2, seed, seed - p1};
    for (; text.size() >= 32; text.remove_prefix(32)) {
      for (int i = 0; i < 4; ++i) lanes[i] = scramble(lanes[i], word(text, 8 * i));
    }
    hash = rotate_left(lanes[0], 1) + rotate_left(lanes[1], 7) + rotate_left(lanes[2], 12) +
           rotate_left(lanes[3], 18);
    for (uint64_t lane : lanes) hash = (hash ^ scramble(0, lane)) * p1 + p4;
  }
  hash += size;
  for (; text.size() >= 8; text.remove_prefix(8))
    hash = rotate_left(hash ^ scramble(0, word(text, 0)), 27) * p1 + p4;
  for (; text.size() >= 4; text.remove_prefix(4))
    hash = rotate_left(hash ^ little_endian(text.substr(0, 4)) * p1, 23) * p2 + p3;
  for (uint8_t byte : text) hash = rotate_left(hash ^ byte * p5, 11) * p1;
  hash = (hash ^ hash >> 33) * p2;
  hash = (hash ^ hash >> 29) * p3;
  return hash ^ hash >> 32;
}

auto hash_named(Text method) {
  if (method == "farmhash") return farmhash;
  if (method == "murmur") return murmur;
  if (method == "siphash") return siphash;
  require(method == "xxhash", "method must be farmhash, murmur, siphash or xxhash");
  return xxhash;
}

struct HashStrings : declared::HashStrings {
  void run(CpuCall& call) {
    const auto hash = hash_named(method);
    allocate_outputs(call);
    for (int32_t i = 0; i < count; ++i) hashes[i] = hash(strings[i], key[0], key[1]);
  }
};

const Registration<HashStrings> hash_strings;

}  // namespace
}  // namespace gf::text
