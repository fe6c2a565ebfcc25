// Compiles only if ort_abi.h agrees with onnxruntime's real header.
#include <onnxruntime_c_api.h>

#include <type_traits>

#include "graphferry/ort_abi.h"

using namespace gf::abi;

// Rewrites a type of onnxruntime's in our names.
template <class T>
struct Ours {
  using type = std::conditional_t<std::is_enum_v<T>, int, T>;
  static_assert(sizeof(std::conditional_t<std::is_enum_v<T>, T, int>) == sizeof(int));
};
template <class T>
using ours = typename Ours<T>::type;

// clang-format off
template <class T> struct Ours<T*> { using type = ours<T>*; };
template <class T> struct Ours<const T> { using type = const ours<T>; };
template <class R, class... A> struct Ours<R(A...)> { using type = ours<R>(ours<A>...); };
template <class R, class... A> struct Ours<R(A...) noexcept> : Ours<R(A...)> {};
#define RENAME(theirs, name) template <> struct Ours<theirs> { using type = name; };
// clang-format on

RENAME(OrtAllocator, Allocator)
RENAME(OrtApi, Table)
RENAME(OrtCustomOp, CustomOp)
RENAME(OrtCustomOpDomain, Domain)
RENAME(OrtKernelContext, Context)
RENAME(OrtKernelInfo, KernelInfo)
RENAME(OrtMemoryInfo, MemoryInfo)
RENAME(OrtSessionOptions, SessionOptions)
RENAME(OrtShapeInferContext, ShapeContext)
RENAME(OrtStatus, Status)
RENAME(OrtTensorTypeAndShapeInfo, ShapeInfo)
RENAME(OrtValue, Value)

#define SAME_TYPE(Theirs, Mine, name) \
  static_assert(std::is_same_v<ours<decltype(Theirs::name)>, decltype(Mine::name)>, #name ": wrong type");

#define SAME_SLOT(name, slot, ...)                                                    \
  static_assert(offsetof(OrtApi, name) == slot * sizeof(Slot), #name ": wrong slot"); \
  SAME_TYPE(OrtApi, Api, name)
GF_ORT_SLOTS(SAME_SLOT)

#define SAME_FIELD(Struct, name)                                                                \
  static_assert(offsetof(Ort##Struct, name) == offsetof(Struct, name), #name ": wrong offset"); \
  SAME_TYPE(Ort##Struct, Struct, name)
SAME_FIELD(ApiBase, GetApi)
SAME_FIELD(ApiBase, GetVersionString)
SAME_FIELD(CustomOp, version)
SAME_FIELD(CustomOp, CreateKernel)
SAME_FIELD(CustomOp, GetName)
SAME_FIELD(CustomOp, GetExecutionProviderType)
SAME_FIELD(CustomOp, GetInputType)
SAME_FIELD(CustomOp, GetInputTypeCount)
SAME_FIELD(CustomOp, GetOutputType)
SAME_FIELD(CustomOp, GetOutputTypeCount)
SAME_FIELD(CustomOp, KernelCompute)
SAME_FIELD(CustomOp, KernelDestroy)
SAME_FIELD(CustomOp, GetInputCharacteristic)
SAME_FIELD(CustomOp, GetOutputCharacteristic)
SAME_FIELD(CustomOp, GetInputMemoryType)
SAME_FIELD(CustomOp, GetVariadicInputMinArity)
SAME_FIELD(CustomOp, GetVariadicInputHomogeneity)
SAME_FIELD(CustomOp, GetVariadicOutputMinArity)
SAME_FIELD(CustomOp, GetVariadicOutputHomogeneity)
SAME_FIELD(CustomOp, CreateKernelV2)
SAME_FIELD(CustomOp, KernelComputeV2)
SAME_FIELD(CustomOp, InferOutputShapeFn)
SAME_FIELD(CustomOp, GetStartVersion)
SAME_FIELD(CustomOp, GetEndVersion)
static_assert(sizeof(CustomOp) == offsetof(OrtCustomOp, GetMayInplace), "the first field of version 18");

static_assert(kFail == ORT_FAIL && kInvalidArgument == ORT_INVALID_ARGUMENT, "wrong error code");
static_assert(kFloat32 == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, "wrong element type");
static_assert(kInt32 == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32, "wrong element type");
static_assert(kInt64 == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64, "wrong element type");
static_assert(kFloat64 == ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE, "wrong element type");
static_assert(kInt8 == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8, "wrong element type");
static_assert(kUint8 == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8, "wrong element type");
static_assert(kBool == ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL, "wrong element type");
static_assert(kString == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, "wrong element type");
static_assert(kUint64 == ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64, "wrong element type");
static_assert(kHostMemory == OrtMemTypeCPUInput, "wrong memory type");
static_assert(kRequired == INPUT_OUTPUT_REQUIRED && kProviderMemory == OrtMemTypeDefault);
