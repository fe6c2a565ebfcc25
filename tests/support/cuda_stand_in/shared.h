// What the parts of the stand-in share: settings, counters and errors. No header of CUDA's is needed.
#pragma once

#include <cstddef>
#include <cstdlib>

enum Error {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kInvalidConfiguration = 9,
  kInsufficientDriver = 35,
  kNoDevice = 100,
  kInvalidDevice = 101,
  kNoKernelImage = 209,
  kInvalidHandle = 400,
  kIllegalState = 401,
  kIllegalAddress = 700,
  kNotWhileCapturing = 900,
  kCaptureInvalidated = 901,
  kCaptureWrongThread = 908,
};

constexpr int kMaxCards = 8;

// In the order of `Counts` in __init__.py, which explains them.
enum Counter {
  kLaunches,
  kWaits,
  kUploads,
  kUploadBytes,
  kDownloads,
  kDownloadBytes,
  kPageableCopies,
  kStreams,
  kAllocations,
  kPlans,
  kSearches,
  kCaptures,
  kCapturedHostCopies,
  kReplays,
  kMisuses,
  kPinnedBytes,
  kDeviceBytes,  // one for each card
  kCounters = kDeviceBytes + kMaxCards,
};

inline long setting(const char* name, long otherwise) {
  const char* text = std::getenv(name);
  return text ? std::atol(text) : otherwise;
}

inline long cards() { return setting("CUDA_STAND_IN_CARDS", 1); }
inline long capability() { return setting("CUDA_STAND_IN_CAPABILITY", 90); }
inline long driver_version() { return setting("CUDA_STAND_IN_DRIVER", 13000); }
inline long card_memory() { return setting("CUDA_STAND_IN_MEMORY", 80L << 30); }

// libcudart lends these to the other libraries.
extern "C" void stand_in_count(int counter, long amount = 1);
extern "C" int stand_in_launch();
