// Memory and copies. A device address faults when the host touches it: its bytes lie in a mapping beside it.
#pragma once

#include <cstring>
#include <map>
#include <string>

#include "cards.h"
#include "streams.h"

enum Kind { kPageable, kPinned, kDevice };  // as cudaMemoryType numbers them
enum Direction { kHostToHost, kHostToDevice, kDeviceToHost, kDeviceToDevice, kAnyDirection };

struct Block {
  Kind kind;
  size_t size;
  char* bytes;
  int card = current_card;

  int counter() const { return kind == kDevice ? kDeviceBytes + card : kPinnedBytes; }
};

inline auto& blocks = *new std::map<const char*, Block>;

// The rest of the block that holds an address.
inline Block locate(const char* address) {
  if (auto next = blocks.upper_bound(address); next != blocks.begin()) {
    const auto& [start, block] = *--next;
    size_t offset = address - start;
    if (offset < block.size) return {block.kind, block.size - offset, block.bytes + offset, block.card};
  }
  return {kPageable, ~size_t{0}, const_cast<char*>(address)};
}

inline char* map_pages(size_t size, int protection) {
  return static_cast<char*>(
      mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

inline Error allocate(char** address, size_t size, Kind kind) {
  return call([&] {
    if (Error error = forbid_in_capture("an allocation during a capture")) return error;
    *address = nullptr;
    if (!size) return kSuccess;
    long room = card_memory() - bytes_taken(current_card);
    if (kind == kDevice && (room < 0 || size > size_t(room))) return kOutOfMemory;
    Block block{kind, size, map_pages(size, PROT_READ | PROT_WRITE)};
    if (block.bytes == MAP_FAILED) return kOutOfMemory;
    *address = kind == kDevice ? map_pages(size, PROT_NONE) : block.bytes;
    blocks.emplace(*address, block);
    count(kAllocations);
    count(block.counter(), size);
    return kSuccess;
  });
}

inline Error release(char* address, Kind kind, bool unmaps = true) {
  return call([&] {
    if (!address) return kSuccess;
    if (Error error = forbid_in_capture("memory is freed during a capture")) return error;
    auto found = blocks.find(address);
    if (found == blocks.end() || found->second.kind != kind)
      return misuse(kInvalidValue, "a bad address is freed");
    finish_everything();
    const Block& block = found->second;
    if (unmaps) munmap(block.bytes, block.size);
    if (kind == kDevice) munmap(address, block.size);
    count(block.counter(), -block.size);
    blocks.erase(found);
    return kSuccess;
  });
}

// A graph keeps addresses, and by the time of a replay they may have been freed.
inline bool is_still(Kind kind, const char* address, size_t size) {
  Block block = locate(address);
  if (block.kind == kind && size <= block.size) return true;
  sticky_error = misuse(kIllegalAddress, "a replay uses memory that has been freed");
  return false;
}

inline void transfer(const Block& to, const Block& from, size_t size) {
  if (from.kind == kDevice && to.kind != kDevice && setting("CUDA_STAND_IN_DOWNLOADS_ZEROS", 0)) {
    std::memset(to.bytes, 0, size);
  } else {
    std::memmove(to.bytes, from.bytes, size);
  }
}

inline Error copy(Stream& stream, char* target, const char* source, size_t size, Direction direction) {
  if (account().ledger->is_poisoned.exchange(0)) return sticky_error = kIllegalAddress;
  if (!size) return kSuccess;
  Block to = locate(target), from = locate(source);
  auto actual = Direction((from.kind == kDevice) * 2 + (to.kind == kDevice));
  if (direction != kAnyDirection && direction != actual)
    return misuse(kInvalidValue, "a copy in the wrong direction");
  if (size > to.size || size > from.size)
    return misuse(kInvalidValue, "a copy past the end of an allocation");
  bool crosses = actual == kHostToDevice || actual == kDeviceToHost;
  bool is_pageable = to.kind == kPageable || from.kind == kPageable;
  if (stream.capture && is_pageable)
    return invalidate(*stream.capture, "a copy of pageable memory during a capture");
  if (crosses) {
    count(actual == kHostToDevice ? kUploads : kDownloads);
    count(actual == kHostToDevice ? kUploadBytes : kDownloadBytes, size);
    count(kPageableCopies, is_pageable);
    count(kCapturedHostCopies, bool(stream.capture));
  }
  if (is_pageable) {  // CUDA is done with such memory when the call returns.
    if (to.kind == kDevice) {
      return enqueue(stream,
                     [to, staged = std::string(source, size)] { staged.copy(to.bytes, staged.size()); });
    }
    stream.finish();
    transfer(to, from, size);
    return kSuccess;
  }
  Work work = [=] {
    if (is_still(to.kind, target, size) && is_still(from.kind, source, size)) {
      transfer(locate(target), locate(source), size);
    }
  };
  return enqueue(stream, work, {kCopyNode, target, source});
}

inline Error fill(Stream& stream, char* target, int value, size_t size) {
  if (!size) return kSuccess;
  Block to = locate(target);
  if (to.kind == kPageable || size > to.size) return misuse(kInvalidValue, "a memset outside an allocation");
  return enqueue(stream, [=] {
    if (is_still(to.kind, target, size)) std::memset(locate(target).bytes, value, size);
  });
}

extern "C" {

Error cudaMalloc(char** address, size_t size) { return allocate(address, size, kDevice); }
Error cudaMallocHost(char** address, size_t size) { return allocate(address, size, kPinned); }
Error cudaHostAlloc(char** address, size_t size, unsigned) { return allocate(address, size, kPinned); }
Error cudaFree(char* address) { return release(address, kDevice); }
Error cudaFreeHost(char* address) { return release(address, kPinned); }
Error cudaHostUnregister(char* address) { return release(address, kPinned, false); }

Error cudaHostRegister(char* address, size_t size, unsigned) {
  return call([&] {
    if (Error error = forbid_in_capture("memory is pinned during a capture")) return error;
    blocks.emplace(address, Block{kPinned, size, address});
    count(kPinnedBytes, size);
    return kSuccess;
  });
}

Error cudaHostGetDevicePointer(char** address, char* host, unsigned) {
  *address = host;
  return kSuccess;
}

Error cudaMemGetInfo(size_t* free, size_t* total) {
  return call([&] {
    *total = card_memory();
    *free = *total - bytes_taken(current_card);
    return kSuccess;
  });
}

Error cudaPointerGetAttributes(char* attributes, const char* address) {
  return call([&] {
    Block block = locate(address);
    put(attributes, 0, block.kind);
    put(attributes, 4, block.card);
    put(attributes, 8, block.kind == kPageable ? nullptr : address);
    put(attributes, 16, block.kind == kDevice ? nullptr : address);
    return kSuccess;
  });
}

Error cudaMemcpyAsync(char* target, const char* source, size_t size, Direction direction, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) { return copy(stream, target, source, size, direction); });
}

// It waits for the default stream, and so not for the non-blocking streams that onnxruntime makes.
Error cudaMemcpy(char* target, const char* source, size_t size, Direction direction) {
  return on_stream(nullptr, [&](Stream& stream) {
    if (Error error = forbid_in_capture("a synchronous copy during a capture")) return error;
    if (size && direction == kDeviceToHost && !last_given_work->queue.empty()) {
      misuse(kSuccess, "a download overtakes the work on a stream");  // CUDA would not complain
    }
    Error error = copy(stream, target, source, size, direction);
    stream.finish();
    return error;
  });
}

Error cudaMemcpy2DAsync(char* target, size_t target_pitch, const char* source, size_t source_pitch,
                        size_t width, size_t rows, Direction direction, Stream* handle) {
  for (size_t row = 0; row < rows; ++row) {
    Error error =
        cudaMemcpyAsync(target + row * target_pitch, source + row * source_pitch, width, direction, handle);
    if (error) return error;
  }
  return kSuccess;
}

Error cudaMemsetAsync(char* target, int value, size_t size, Stream* handle) {
  return on_stream(handle, [&](Stream& stream) { return fill(stream, target, value, size); });
}

Error cudaMemset(char* target, int value, size_t size) {
  return on_stream(nullptr, [&](Stream& stream) {
    Error error = fill(stream, target, value, size);
    stream.finish();
    return error;
  });
}
}
