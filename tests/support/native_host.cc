// Stands in for onnxruntime: registers the library that it is linked with and runs one op once.
//
//   host OP PROVIDER [ATTRIBUTE=NUMBER ...] < inputs > outputs
//
// A tensor is its rank, its sizes and its byte count, as int64, and then its bytes. After the outputs
// comes the number of synchronisations. Every buffer is allocated alone and at its exact size, so
// that sanitizers see each overrun.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <string>

#include "ort_abi.h"

namespace gf::abi {

constexpr char kGarbage = 0x5a;

struct Status {
  std::string message;
};
struct ShapeInfo {
  std::vector<int64_t> sizes;
};
struct Value {
  ShapeInfo shape;
  std::vector<char> bytes;
};
struct KernelInfo {
  std::map<std::string, std::string> attributes;
};
struct Domain {
  std::vector<const CustomOp*> ops;
};
struct SessionOptions {
  Domain* domain;
};
struct Allocator {
  std::deque<std::vector<char>> buffers;  // kept to the end: a freed buffer still serves its stream
  int unfreed = 0;

  void* allocate(size_t bytes) {
    ++unfreed;
    return buffers.emplace_back(bytes, kGarbage).data();
  }
};
struct Context {
  const CustomOp* op;
  EmulatedStream* stream;
  Allocator* allocator;
  std::vector<Value> inputs, outputs;
};

extern "C" Status* RegisterCustomOps(SessionOptions*, const ApiBase*);

namespace {

constexpr Status* kOk = nullptr;

template <class T, class U>
Status* answer(T* out, U value) {
  *out = value;
  return kOk;
}

Status* get_output(Context* context, size_t index, const int64_t* sizes, size_t rank, Value** out) {
  size_t bytes = context->op->GetOutputType(context->op, index) == kInt64 ? 8 : 4;
  for (size_t axis = 0; axis < rank; ++axis) bytes *= sizes[axis];
  context->outputs.at(index) = {{{sizes, sizes + rank}}, std::vector<char>(bytes, kGarbage)};
  return answer(out, &context->outputs[index]);
}

Status* parallel_for(const Context*, void (*task)(void*, size_t), size_t count, size_t, void* data) {
  auto every_other = [=](size_t first) {
    for (size_t i = first; i < count; i += 2) task(data, i);
  };
  const std::jthread even(every_other, 0), odd(every_other, 1);
  return kOk;
}

const Table* get_api(uint32_t) {
  static Domain domain;
  Api api{};
  api.CreateStatus = [](int, const char* message) { return new Status{message}; };
  api.GetErrorMessage = [](const Status* status) { return status->message.c_str(); };
  api.ReleaseStatus = [](Status* status) { delete status; };
  api.CreateCustomOpDomain = [](const char*, Domain** out) { return answer(out, &domain); };
  api.CustomOpDomain_Add = [](Domain* to, const CustomOp* op) { return answer(&to->ops.emplace_back(), op); };
  api.AddCustomOpDomain = [](SessionOptions* options, Domain* added) {
    return answer(&options->domain, added);
  };

  api.KernelInfoGetAttribute_float = [](auto* info, auto* name, auto* out) {
    return answer(out, std::stof(info->attributes.at(name)));
  };
  api.KernelInfoGetAttribute_int64 = [](auto* info, auto* name, auto* out) {
    return answer(out, std::stoll(info->attributes.at(name)));
  };

  api.KernelContext_GetInput = [](auto* context, size_t index, auto* out) {
    return answer(out, &context->inputs.at(index));
  };
  api.KernelContext_GetOutput = get_output;
  api.KernelContext_ParallelFor = parallel_for;
  api.KernelContext_GetGPUComputeStream = [](auto* context, auto* out) {
    return answer(out, context->stream);
  };

  api.GetTensorMutableData = [](auto* value, auto* out) { return answer(out, value->bytes.data()); };
  api.GetTensorTypeAndShape = [](auto* value, auto* out) { return answer(out, new ShapeInfo(value->shape)); };
  api.GetDimensionsCount = [](auto* shape, auto* out) { return answer(out, shape->sizes.size()); };
  api.GetDimensions = [](auto* shape, auto* out, size_t rank) {
    std::copy_n(shape->sizes.begin(), rank, out);
    return kOk;
  };
  api.ReleaseTensorTypeAndShapeInfo = [](ShapeInfo* shape) { delete shape; };

  api.GetTensorMemoryInfo = [](auto*, auto* out) { return answer(out, nullptr); };
  api.KernelContext_GetAllocator = [](auto* context, auto*, auto* out) {
    return answer(out, context->allocator);
  };
  api.KernelContext_GetScratchBuffer = [](auto* context, auto*, size_t bytes, auto* out) {
    return answer(out, context->allocator->allocate(bytes));
  };
  api.AllocatorAlloc = [](auto* allocator, size_t bytes, auto* out) {
    return answer(out, allocator->allocate(bytes));
  };
  api.AllocatorFree = [](auto* allocator, auto*) {
    return answer(&allocator->unfreed, allocator->unfreed - 1);
  };
  api.ReleaseAllocator = [](Allocator*) {};

  static Slot table[512];
#define GF_FILL(name, slot, ...) table[slot] = reinterpret_cast<Slot>(api.name);
  GF_ORT_SLOTS(GF_FILL)
  return reinterpret_cast<const Table*>(table);
}

[[noreturn]] void quit(const std::string& message) {
  std::fprintf(stderr, "%s\n", message.c_str());
  std::_Exit(1);
}

void check(Status* status) {
  if (status) quit(status->message);
}

void read(void* to, size_t bytes) {
  if (bytes && std::fread(to, bytes, 1, stdin) != 1) quit("the input ends early");
}

int64_t read_number() {
  int64_t number;
  read(&number, sizeof number);
  return number;
}

Value read_tensor() {
  Value tensor;
  tensor.shape.sizes.resize(read_number());
  for (int64_t& size : tensor.shape.sizes) size = read_number();
  tensor.bytes = std::vector<char>(read_number());
  read(tensor.bytes.data(), tensor.bytes.size());
  return tensor;
}

void write_number(int64_t number) { std::fwrite(&number, sizeof number, 1, stdout); }

void write_tensor(const Value& tensor) {
  write_number(tensor.shape.sizes.size());
  for (int64_t size : tensor.shape.sizes) write_number(size);
  write_number(tensor.bytes.size());
  if (!tensor.bytes.empty()) std::fwrite(tensor.bytes.data(), tensor.bytes.size(), 1, stdout);
}

const CustomOp* find_op(const std::string& name, const std::string& provider) {
  SessionOptions options;
  const ApiBase base{get_api, nullptr};
  check(RegisterCustomOps(&options, &base));
  for (const CustomOp* op : options.domain->ops) {
    if (op->GetName(op) == name && op->GetExecutionProviderType(op) == provider) return op;
  }
  quit("the library has no " + name + " for " + provider);
}

void run(const std::string& name, const std::string& provider, const KernelInfo& info) {
  const CustomOp* op = find_op(name, provider);
  EmulatedStream stream;
  Allocator allocator;
  Context context{op, provider == "CUDAExecutionProvider" ? &stream : nullptr, &allocator, {}, {}};
  for (size_t i = 0; i < op->GetInputTypeCount(op); ++i) context.inputs.push_back(read_tensor());
  context.outputs.resize(op->GetOutputTypeCount(op));

  void* kernel;
  check(op->CreateKernelV2(op, nullptr, &info, &kernel));
  check(op->KernelComputeV2(kernel, &context));
  op->KernelDestroy(kernel);
  stream.drain();
  if (allocator.unfreed != 0) quit("scratch memory was not freed exactly once");

  for (const Value& output : context.outputs) write_tensor(output);
  write_number(stream.synchronisations);
}

}  // namespace
}  // namespace gf::abi

int main(int count, char** arguments) {
  gf::abi::KernelInfo info;
  for (int i = 3; i < count; ++i) {
    const std::string pair = arguments[i];
    info.attributes[pair.substr(0, pair.find('='))] = pair.substr(pair.find('=') + 1);
  }
  gf::abi::run(arguments[1], arguments[2], info);
}
