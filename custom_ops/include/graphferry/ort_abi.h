// The part of onnxruntime's C ABI that we use. Its wheels carry no header, and its function table
// only grows at the end, so we declare the slots here; a test compares them with the real header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gf::abi {

constexpr uint32_t kApiVersion = 18;
constexpr uint32_t kCustomOpVersion = 17;  // says which fields CustomOp has

constexpr int kFail = 1, kInvalidArgument = 2;  // error codes
constexpr int kFloat32 = 1, kUint8 = 2, kInt8 = 3, kInt32 = 6, kInt64 = 7, kBool = 9, kFloat64 = 11;
constexpr int kString = 8, kUint64 = 13;
constexpr int kRequired = 0;                          // of an input or output
constexpr int kProviderMemory = 0, kHostMemory = -2;  // where an input lies

struct Allocator;
struct Context;
struct Domain;
struct KernelInfo;
struct MemoryInfo;
struct SessionOptions;
struct ShapeContext;
struct ShapeInfo;
struct Status;
struct Value;

struct Table;  // an array of Slot
using Slot = void (*)();

struct ApiBase {
  const Table* (*GetApi)(uint32_t);
  const char* (*GetVersionString)();
};

struct CustomOp {
  uint32_t version;
  void* (*CreateKernel)(const CustomOp*, const Table*, const KernelInfo*);
  const char* (*GetName)(const CustomOp*);
  const char* (*GetExecutionProviderType)(const CustomOp*);
  int (*GetInputType)(const CustomOp*, size_t);
  size_t (*GetInputTypeCount)(const CustomOp*);
  int (*GetOutputType)(const CustomOp*, size_t);
  size_t (*GetOutputTypeCount)(const CustomOp*);
  void (*KernelCompute)(void*, Context*);
  void (*KernelDestroy)(void*);
  int (*GetInputCharacteristic)(const CustomOp*, size_t);
  int (*GetOutputCharacteristic)(const CustomOp*, size_t);
  int (*GetInputMemoryType)(const CustomOp*, size_t);
  int (*GetVariadicInputMinArity)(const CustomOp*);
  int (*GetVariadicInputHomogeneity)(const CustomOp*);
  int (*GetVariadicOutputMinArity)(const CustomOp*);
  int (*GetVariadicOutputHomogeneity)(const CustomOp*);
  Status* (*CreateKernelV2)(const CustomOp*, const Table*, const KernelInfo*, void**);
  Status* (*KernelComputeV2)(void*, Context*);
  Status* (*InferOutputShapeFn)(const CustomOp*, ShapeContext*);
  int (*GetStartVersion)(const CustomOp*);
  int (*GetEndVersion)(const CustomOp*);
};

// X(name, slot, result, arguments...)
#define GF_ORT_SLOTS(X)                                                                                      \
  X(CreateStatus, 0, Status*, int, const char*)                                                              \
  X(GetErrorMessage, 2, const char*, const Status*)                                                          \
  X(CreateCustomOpDomain, 26, Status*, const char*, Domain**)                                                \
  X(CustomOpDomain_Add, 27, Status*, Domain*, const CustomOp*)                                               \
  X(AddCustomOpDomain, 28, Status*, SessionOptions*, Domain*)                                                \
  X(GetTensorMutableData, 51, Status*, Value*, void**)                                                       \
  X(GetStringTensorDataLength, 53, Status*, const Value*, size_t*)                                           \
  X(GetStringTensorContent, 54, Status*, const Value*, void*, size_t, size_t*, size_t)                       \
  X(GetDimensionsCount, 61, Status*, const ShapeInfo*, size_t*)                                              \
  X(GetDimensions, 62, Status*, const ShapeInfo*, int64_t*, size_t)                                          \
  X(GetTensorTypeAndShape, 65, Status*, const Value*, ShapeInfo**)                                           \
  X(AllocatorAlloc, 75, Status*, Allocator*, size_t, void**)                                                 \
  X(AllocatorFree, 76, Status*, Allocator*, void*)                                                           \
  X(KernelInfoGetAttribute_float, 85, Status*, const KernelInfo*, const char*, float*)                       \
  X(KernelInfoGetAttribute_int64, 86, Status*, const KernelInfo*, const char*, int64_t*)                     \
  X(KernelInfoGetAttribute_string, 87, Status*, const KernelInfo*, const char*, char*, size_t*)              \
  X(KernelContext_GetInput, 90, Status*, const Context*, size_t, const Value**)                              \
  X(KernelContext_GetOutput, 91, Status*, Context*, size_t, const int64_t*, size_t, Value**)                 \
  X(ReleaseStatus, 93, void, Status*)                                                                        \
  X(ReleaseTensorTypeAndShapeInfo, 99, void, ShapeInfo*)                                                     \
  X(ReleaseAllocator, 132, void, Allocator*)                                                                 \
  X(KernelInfoGetAttributeArray_float, 162, Status*, const KernelInfo*, const char*, float*, size_t*)        \
  X(KernelInfoGetAttributeArray_int64, 163, Status*, const KernelInfo*, const char*, int64_t*, size_t*)      \
  X(KernelContext_GetGPUComputeStream, 193, Status*, const Context*, void**)                                 \
  X(GetTensorMemoryInfo, 194, Status*, const Value*, const MemoryInfo**)                                     \
  X(GetResizedStringTensorElementBuffer, 252, Status*, Value*, size_t, size_t, char**)                       \
  X(KernelContext_GetAllocator, 253, Status*, const Context*, const MemoryInfo*, Allocator**)                \
  X(KernelContext_ParallelFor, 274, Status*, const Context*, void (*)(void*, size_t), size_t, size_t, void*) \
  X(KernelContext_GetScratchBuffer, 277, Status*, const Context*, const MemoryInfo*, size_t, void**)

struct Api {
#define GF_DECLARE(name, slot, result, ...) result (*name)(__VA_ARGS__);
  GF_ORT_SLOTS(GF_DECLARE)
#undef GF_DECLARE

  void bind(const Table* table) {
    const Slot* slots = reinterpret_cast<const Slot*>(table);
#define GF_BIND(name, slot, ...) name = reinterpret_cast<decltype(name)>(slots[slot]);
    GF_ORT_SLOTS(GF_BIND)
#undef GF_BIND
  }
};

}  // namespace gf::abi
