// String tensors, which onnxruntime keeps on the CPU and does not lay open. Elements are any bytes.
#pragma once

#include <string_view>
#include <vector>

#include "graphferry/runtime.h"

namespace gf {

// The most that the strings of one tensor may hold together.
constexpr size_t kMaxStringBytes = size_t{1} << 30;

inline void require_few_bytes(size_t count) {
  require(count <= kMaxStringBytes, "the strings of a tensor may hold 2^30 bytes at most");
}

// A copy of an input, in row-major order.
class Strings {
 public:
  Strings() = default;

  Strings(const abi::Value* value, size_t count) : starts_(count + 1) {
    check(ort.GetStringTensorDataLength(value, &starts_[count]));
    require_few_bytes(starts_[count]);
    bytes_.resize(starts_[count]);
    if (!bytes_.empty())
      check(ort.GetStringTensorContent(value, bytes_.data(), bytes_.size(), starts_.data(), count));
  }

  std::string_view operator[](size_t index) const {
    return joined().substr(starts_[index], starts_[index + 1] - starts_[index]);
  }

  std::string_view joined() const { return {bytes_.data(), bytes_.size()}; }

 private:
  std::vector<char> bytes_;
  std::vector<size_t> starts_;
};

// An output, whose elements are empty until they are set. It serves one thread at a time.
class StringOutput {
 public:
  StringOutput() = default;
  explicit StringOutput(abi::Value* value) : value_(value) {}

  void set(size_t index, std::string_view text) {
    if (!value_) throw std::logic_error("the kernel must call allocate_outputs before it writes an output");
    require_few_bytes(written_ += text.size());
    char* buffer;
    check(ort.GetResizedStringTensorElementBuffer(value_, index, text.size(), &buffer));
    text.copy(buffer, text.size());
  }

  void set_all(const std::vector<std::string_view>& texts) {
    for (size_t i = 0; i < texts.size(); ++i) set(i, texts[i]);
  }

 private:
  abi::Value* value_ = nullptr;
  size_t written_ = 0;
};

}  // namespace gf
