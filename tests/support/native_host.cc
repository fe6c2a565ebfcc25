// Stands in for onnxruntime, on a GPU or in the emulator: registers the library that it is linked with
// and answers a batch of requests. native_host.py writes the requests and reads the replies.
//
//   host REQUESTS REPLIES
//
// Every buffer is allocated alone and at its exact size, so that sanitizers see each overrun.
#include <cuda_runtime.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <sstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "graphferry/ort_abi.h"

namespace gf::abi {

constexpr char kGarbage = 0x5a;

static void check_cuda(cudaError_t status) {
  if (status != cudaSuccess)
    throw std::runtime_error(std::string("CUDA failed: ") + cudaGetErrorString(status));
}

// Keeps its buffers to the end, because a freed buffer still serves its stream. After `rewind` it
// hands out the same ones again, as an arena would.
struct Allocator {
  bool on_gpu;
  std::vector<void*> buffers = {};
  size_t next = 0;
  int unfreed = 0;

  ~Allocator() {
    for (void* buffer : buffers) on_gpu ? void(cudaFree(buffer)) : std::free(buffer);
  }

  void* allocate(size_t bytes) {
    if (next == buffers.size()) {
      void*& buffer = buffers.emplace_back();
      on_gpu ? check_cuda(cudaMalloc(&buffer, bytes))
             : void(buffer = std::memset(std::malloc(bytes), kGarbage, bytes));
    }
    return buffers[next++];
  }

  void rewind() { next = 0; }
};

struct Status {
  std::string message;
};
struct ShapeInfo {
  std::vector<int64_t> sizes;
};
struct Value {
  int64_t type;
  ShapeInfo shape;
  std::string bytes;  // in transit
  void* data;         // what the kernel sees
  size_t size;
  std::vector<std::string> strings = {};  // in place of the bytes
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
struct Context {
  const CustomOp* op;
  cudaStream_t stream;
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
  const int type = context->op->GetOutputType(context->op, index);
  const std::map<int, size_t> widths{{kInt64, 8}, {kUint64, 8},  {kFloat64, 8},
                                     {kInt32, 4}, {kFloat32, 4}, {kString, 0}};
  size_t count = 1;
  for (size_t axis = 0; axis < rank; ++axis) count *= sizes[axis];
  const size_t size = count * (widths.count(type) ? widths.at(type) : 1);
  context->outputs.at(index) = {type, {{sizes, sizes + rank}}, {}, context->allocator->allocate(size), size};
  context->outputs[index].strings.resize(type == kString ? count : 0);
  return answer(out, &context->outputs[index]);
}

template <class Number>
Status* get_list(const KernelInfo* info, const char* name, Number* out, size_t* size) {
  std::istringstream text(info->attributes.at(name));
  *size = 0;
  for (Number number; text >> number; ++*size) {
    if (out) out[*size] = number;
  }
  return kOk;
}

void add_strings(Api& api) {
  api.KernelInfoGetAttribute_string = [](auto* info, auto* name, char* out, size_t* size) {
    const std::string& text = info->attributes.at(name);
    if (out) std::memcpy(out, text.c_str(), text.size() + 1);
    return answer(size, text.size() + 1);
  };
  api.GetStringTensorDataLength = [](auto* value, size_t* out) {
    *out = 0;
    for (const std::string& text : value->strings) *out += text.size();
    return kOk;
  };
  api.GetStringTensorContent = [](auto* value, void* bytes, size_t, size_t* starts, size_t) {
    size_t at = 0;
    for (const std::string& text : value->strings) {
      *starts++ = at;
      at += text.copy(static_cast<char*>(bytes) + at, text.size());
    }
    return kOk;
  };
  api.GetResizedStringTensorElementBuffer = [](auto* value, size_t index, size_t size, char** out) {
    value->strings.at(index).resize(size);
    return answer(out, value->strings[index].data());
  };
}

Status* allocate_scratch(Allocator* allocator, size_t bytes, void** out) {
  ++allocator->unfreed;
  return answer(out, allocator->allocate(bytes));
}

Status* parallel_for(const Context*, void (*task)(void*, size_t), size_t count, size_t, void* data) {
  auto every_other = [=](size_t first) {
    for (size_t i = first; i < count; i += 2) task(data, i);
  };
  const std::jthread odd(every_other, 1);
  every_other(0);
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
  api.KernelInfoGetAttributeArray_float = get_list<float>;
  api.KernelInfoGetAttributeArray_int64 = get_list<int64_t>;
  add_strings(api);

  api.KernelContext_GetInput = [](auto* context, size_t index, auto* out) {
    return answer(out, &context->inputs.at(index));
  };
  api.KernelContext_GetOutput = get_output;
  api.KernelContext_ParallelFor = parallel_for;
  api.KernelContext_GetGPUComputeStream = [](auto* context, auto* out) {
    return answer(out, context->stream);
  };

  api.GetTensorMutableData = [](auto* value, auto* out) { return answer(out, value->data); };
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
    return allocate_scratch(context->allocator, bytes, out);
  };
  api.AllocatorAlloc = allocate_scratch;
  api.AllocatorFree = [](auto* allocator, auto*) {
    return answer(&allocator->unfreed, allocator->unfreed - 1);
  };
  api.ReleaseAllocator = [](Allocator*) {};

  static Slot table[512];
#define GF_FILL(name, slot, ...) table[slot] = reinterpret_cast<Slot>(api.name);
  GF_ORT_SLOTS(GF_FILL)
  return reinterpret_cast<const Table*>(table);
}

void check(Status* status) {
  if (!status) return;
  const std::runtime_error error(status->message);
  delete status;
  throw error;
}

void read(void* to, size_t bytes) {
  if (std::fread(to, 1, bytes, stdin) != bytes) std::abort();
}

int64_t read_number() {
  int64_t number;
  read(&number, sizeof number);
  return number;
}

std::string read_bytes() {
  std::string bytes(read_number(), 0);
  read(bytes.data(), bytes.size());
  return bytes;
}

void write(int64_t number) { std::fwrite(&number, sizeof number, 1, stdout); }

void write(const std::string& bytes) {
  write(bytes.size());
  std::fwrite(bytes.data(), 1, bytes.size(), stdout);
}

void write(const Value& tensor) {
  write(tensor.type);
  write(tensor.shape.sizes.size());
  for (int64_t size : tensor.shape.sizes) write(size);
  write(tensor.bytes);
  write(tensor.strings.size());
  for (const std::string& text : tensor.strings) write(text);
}

struct Request {
  std::string op = read_bytes(), provider = read_bytes();
  int64_t timed_runs = read_number();
  KernelInfo info;
  std::vector<Value> inputs;

  Request() {
    for (int64_t count = read_number(); count > 0; --count) {
      const std::string name = read_bytes();
      info.attributes[name] = read_bytes();
    }
    inputs.resize(read_number());
    for (Value& tensor : inputs) {
      tensor.type = read_number();
      tensor.shape.sizes.resize(read_number());
      for (int64_t& size : tensor.shape.sizes) size = read_number();
      tensor.bytes = read_bytes();
      tensor.size = tensor.bytes.size();
      tensor.strings.resize(read_number());
      for (std::string& text : tensor.strings) text = read_bytes();
    }
  }
};

const CustomOp* find_op(const Domain& domain, const Request& request) {
  for (const CustomOp* op : domain.ops) {
    bool same_type = op->GetInputTypeCount(op) == request.inputs.size();
    for (size_t i = 0; same_type && i < request.inputs.size(); ++i)
      same_type = op->GetInputType(op, i) == request.inputs[i].type;
    if (op->GetName(op) == request.op && op->GetExecutionProviderType(op) == request.provider && same_type)
      return op;
  }
  throw std::runtime_error("the library has no " + request.op + " for " + request.provider);
}

// One node, with its inputs in place.
class Node {
 public:
  Node(const CustomOp* op, const Request& request)
      : on_gpu_(request.provider == "CUDAExecutionProvider"),
        context_{op, nullptr, &working_memory_, request.inputs,
                 std::vector<Value>(op->GetOutputTypeCount(op))} {
    if (on_gpu_) check_cuda(cudaStreamCreate(&context_.stream));
    for (size_t i = 0; i < context_.inputs.size(); ++i) {
      Value& input = context_.inputs[i];
      const bool on_host = !on_gpu_ || op->GetInputMemoryType(op, i) == kHostMemory;
      input.data = (on_host ? host_memory_ : device_memory_).allocate(input.size);
      copy(input.data, input.bytes.data(), input.size, on_host, cudaMemcpyHostToDevice);
    }
    check(op->CreateKernelV2(op, nullptr, &request.info, &kernel_));
  }

  ~Node() {
    if (on_gpu_) cudaStreamSynchronize(context_.stream);
    context_.op->KernelDestroy(kernel_);
  }

  // Returns how often the kernel waited for its stream. Only the emulator can tell: otherwise -1.
  int64_t run() {
    working_memory_.rewind();
    const int64_t before = waits();
    check(context_.op->KernelComputeV2(kernel_, &context_));
    const int64_t after = waits();
    if (on_gpu_) check_cuda(cudaStreamSynchronize(context_.stream));
    if (working_memory_.unfreed != 0) throw std::runtime_error("scratch memory was not freed exactly once");
    return after < 0 ? -1 : after - before;
  }

  int64_t median_nanoseconds(int64_t runs) {
    std::vector<int64_t> times;
    for (int64_t i = 0; i < runs; ++i) {
      const auto start = std::chrono::steady_clock::now();
      run();
      times.push_back(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
    }
    std::sort(times.begin(), times.end());
    return runs > 0 ? times[runs / 2] : 0;
  }

  std::vector<Value> outputs() {
    for (Value& output : context_.outputs) {
      output.bytes.resize(output.size);
      copy(output.bytes.data(), output.data, output.size, !on_gpu_, cudaMemcpyDeviceToHost);
    }
    if (on_gpu_) check_cuda(cudaStreamSynchronize(context_.stream));
    return context_.outputs;
  }

 private:
  void copy(void* to, const void* from, size_t size, bool within_host, cudaMemcpyKind kind) {
    if (size == 0) return;
    within_host ? void(std::memcpy(to, from, size))
                : check_cuda(cudaMemcpyAsync(to, from, size, kind, context_.stream));
  }

  int64_t waits() const {
#ifdef GF_EMULATED
    return on_gpu_ ? context_.stream->synchronisations : 0;
#else
    return -1;
#endif
  }

  bool on_gpu_;
  Allocator host_memory_{false}, device_memory_{true}, working_memory_{on_gpu_};
  Context context_;
  void* kernel_;
};

void serve(const Domain& domain, const Request& request) {
  try {
    Node node(find_op(domain, request), request);
    const int64_t waits = node.run(), nanoseconds = node.median_nanoseconds(request.timed_runs);
    const std::vector<Value> outputs = node.outputs();
    write("");
    write(waits);
    write(nanoseconds);
    write(outputs.size());
    for (const Value& output : outputs) write(output);
  } catch (const std::runtime_error& error) {
    write(error.what());
  }
}

}  // namespace
}  // namespace gf::abi

int main(int count, char** arguments) {
  using namespace gf::abi;
  if (count != 3 || !std::freopen(arguments[1], "rb", stdin) || !std::freopen(arguments[2], "wb", stdout))
    return 2;
  SessionOptions options;
  const ApiBase base{get_api, nullptr};
  check(RegisterCustomOps(&options, &base));
  for (int64_t left = read_number(); left > 0; --left) serve(*options.domain, Request());
}
