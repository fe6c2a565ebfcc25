// The cards, which resemble an H100.
#pragma once

#include <cstring>

#include "context.h"

constexpr int kWarp = 32, kBlockThreads = 1024, kProcessors = 132, kProcessorThreads = 2048;
constexpr int kSharedBytes = 48 << 10, kMostSharedBytes = 227 << 10;
constexpr int kGridWidth = 2147483647, kGridHeight = 65535;

// Writes a field of one of CUDA 13's structures.
template <typename Field>
void put(char* structure, size_t offset, Field value) {
  std::memcpy(structure + offset, &value, sizeof value);
}

inline Error check_card(int card) { return 0 <= card && card < cards() ? kSuccess : kInvalidDevice; }

// These describe the machine, so they go on answering when the context is dead.
template <typename Body>
Error describe(int card, Body body) {
  Error error = context_error() == sticky_error ? check_card(card) : context_error();
  if (error) return last_error = error;
  body();
  return kSuccess;
}

extern "C" {

Error cudaDriverGetVersion(int* version) {
  *version = driver_version();
  return kSuccess;
}

Error cudaRuntimeGetVersion(int* version) {
  *version = 13000;
  return kSuccess;
}

Error cudaGetDeviceCount(int* number) {
  return describe(0, [&] { *number = cards(); });
}

Error cudaGetDevice(int* card) {
  return describe(0, [&] { *card = current_card; });
}

Error cudaSetDevice(int card) {
  if (!card_memory()) return last_error = kOutOfMemory;  // It has no room for a context.
  return describe(card, [&] { current_card = card; });
}

Error cudaGetDeviceProperties(char* properties, int card) {
  return describe(card, [&] {
    std::memset(properties, 0, 1008);
    std::strcpy(properties, "Stand-in");
    put<size_t>(properties, 288, card_memory());
    put<size_t>(properties, 296, kSharedBytes);
    put(properties, 308, kWarp);
    for (size_t offset : {320, 324, 328}) put(properties, offset, kBlockThreads);  // in all, in x, in y
    put(properties, 332, 64);                                                      // in z
    put(properties, 336, kGridWidth);
    for (size_t offset : {340, 344}) put(properties, offset, kGridHeight);
    put<int>(properties, 360, capability() / 10);
    put<int>(properties, 364, capability() % 10);
    put(properties, 384, kProcessors);
    put(properties, 604, kProcessorThreads);
    for (size_t offset : {624, 672}) put<size_t>(properties, offset, kMostSharedBytes);
  });
}

Error cudaDeviceGetAttribute(int* value, int attribute, int card) {
  return describe(card, [&] {
    switch (attribute) {
      case 5:
        return *value = kGridWidth;
      case 6:
      case 7:
        return *value = kGridHeight;
      case 8:
        return *value = kSharedBytes;
      case 10:
        return *value = kWarp;
      case 16:
        return *value = kProcessors;
      case 39:
        return *value = kProcessorThreads;
      case 75:
        return *value = capability() / 10;
      case 76:
        return *value = capability() % 10;
      case 97:
        return *value = kMostSharedBytes;
      default:
        return *value = kBlockThreads;
    }
  });
}

Error cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return describe(0, [&] { *least = 0, *greatest = -5; });
}
}
