// What the headers that `python -m graphferry.custom_ops` writes are made of.
#pragma once

#include <cmath>
#include <initializer_list>

#include "graphferry/call.h"

namespace gf {

// clang-format off
template <class T> inline constexpr int kElementType = 0;
template <> inline constexpr int kElementType<bool> = abi::kBool;
template <> inline constexpr int kElementType<int8_t> = abi::kInt8;
template <> inline constexpr int kElementType<uint8_t> = abi::kUint8;
template <> inline constexpr int kElementType<int32_t> = abi::kInt32;
template <> inline constexpr int kElementType<int64_t> = abi::kInt64;
template <> inline constexpr int kElementType<uint64_t> = abi::kUint64;
template <> inline constexpr int kElementType<float> = abi::kFloat32;
template <> inline constexpr int kElementType<double> = abi::kFloat64;
template <> inline constexpr int kElementType<std::string> = abi::kString;
// clang-format on

struct InputType {
  int element;
  int memory = abi::kProviderMemory;
};

// A node's attributes. All are required: their defaults live in Python alone.
class Attributes {
 public:
  explicit Attributes(const abi::KernelInfo* info) : info_(info) {}

  void read(const char* name, float& value) const {
    if (failed(ort.KernelInfoGetAttribute_float(info_, name, &value))) {
      throw Refusal(std::string("the node needs the float attribute ") + name);
    }
    if (std::isnan(value)) throw Refusal(std::string(name) + " must be a number, not NaN");
  }

  void read(const char* name, int32_t& value) const {
    const int64_t wide = integer(name);
    if (wide < INT32_MIN || wide > INT32_MAX) throw Refusal(std::string(name) + " must be within int32");
    value = static_cast<int32_t>(wide);
  }

  void read(const char* name, bool& value) const {
    const int64_t wide = integer(name);
    if (wide != 0 && wide != 1) throw Refusal(std::string(name) + " must be 0 or 1");
    value = wide;
  }

  void read(const char* name, std::string& value) const {
    value = list<std::string>(ort.KernelInfoGetAttribute_string, "string", name);
    value.pop_back();  // the terminator
  }

  void read(const char* name, std::vector<int64_t>& values) const {
    values = list<std::vector<int64_t>>(ort.KernelInfoGetAttributeArray_int64, "integer list", name);
  }

  void read(const char* name, std::vector<float>& values) const {
    values = list<std::vector<float>>(ort.KernelInfoGetAttributeArray_float, "float list", name);
  }

 private:
  template <class List, class Getter>
  List list(Getter get, const char* kind, const char* name) const {
    size_t size;
    if (failed(get(info_, name, nullptr, &size))) {
      throw Refusal(std::string("the node needs the ") + kind + " attribute " + name);
    }
    List values(size, 0);
    if (size > 0) check(get(info_, name, values.data(), &size));
    return values;
  }

  int64_t integer(const char* name) const {
    int64_t value;
    if (failed(ort.KernelInfoGetAttribute_int64(info_, name, &value))) {
      throw Refusal(std::string("the node needs the integer attribute ") + name);
    }
    return value;
  }

  const abi::KernelInfo* info_;
};

// A size that is fixed, or one that the first input to have it decides.
class Axis {
 public:
  Axis(int32_t fixed) : fixed_(fixed) {}
  Axis(int32_t* named) : named_(named) {}

  static constexpr int32_t kUndecided = -1;

  bool accepts(int64_t size) const {
    if (named_ && *named_ == kUndecided) *named_ = static_cast<int32_t>(size);
    return size == (named_ ? *named_ : fixed_);
  }

 private:
  int32_t fixed_ = 0;
  int32_t* named_ = nullptr;
};

struct InputLayout {
  const char* name;
  std::initializer_list<Axis> axes;
};

inline void require_small_input(const char* name, const Shape& shape) {
  constexpr int64_t kMaxBesideZero = 1 << 24;  // or a request of no bytes could ask for gigabytes
  const bool empty = std::count(shape.begin(), shape.end(), 0) > 0;
  require_at_most(empty ? kMaxBesideZero : kMaxElements, name, shape);
}

// Holds the inputs' shapes to their declaration, which `expected` spells out.
inline void read_sizes(const Call& call, const char* expected, std::initializer_list<InputLayout> inputs) {
  bool agree = true;
  size_t index = 0;
  for (const auto& [name, axes] : inputs) {
    const Shape shape = call.input_shape(index++);
    require_small_input(name, shape);
    auto accepts = [](const Axis& axis, int64_t size) { return axis.accepts(size); };
    agree = agree && std::equal(axes.begin(), axes.end(), shape.begin(), shape.end(), accepts);
  }
  if (agree) return;

  std::string got;
  index = 0;
  for (const InputLayout& input : inputs) {
    got += (got.empty() ? "; got " : ", ") + std::string(input.name) + " " +
           to_string(call.input_shape(index++));
  }
  throw Refusal(std::string("expected ") + expected + got);
}

// Only its kernel can allocate the outputs of an op that finds sizes. `wanted` spells out how.
template <class Op, class DeviceCall>
void require_allocation(const char* wanted) {
  if (Use<Op, DeviceCall>::exists || Use<Op, Call>::exists || Use<OutputByPosition>::exists) return;
  throw std::logic_error(std::string("the kernel must call ") + wanted + " before it writes an output");
}

}  // namespace gf
