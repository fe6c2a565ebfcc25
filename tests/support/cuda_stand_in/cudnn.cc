// As much of cuDNN as onnxruntime needs to plan and run its operators.
#include "shared.h"

constexpr int kBadParameter = 2000, kNotSupported = 3000;

extern "C" {

size_t cudnnGetVersion() { return 91900; }

const char* cudnnGetErrorString(int status) {
  if (status == kBadParameter) return "CUDNN_STATUS_BAD_PARAM";
  return status == kNotSupported ? "CUDNN_STATUS_NOT_SUPPORTED" : "CUDNN_STATUS_EXECUTION_FAILED";
}

void cudnnGetLastErrorString(char* message, size_t) { *message = 0; }

int cudnnBackendCreateDescriptor(int type, size_t* descriptor) {
  constexpr int kHeuristics = 4, kExecutionPlan = 5;
  if (type == kHeuristics) stand_in_count(kSearches);
  if (type == kExecutionPlan) stand_in_count(kPlans);
  *descriptor = 8;
  return 0;
}

// Every search finds one engine, which has no knobs and no notes, and needs no workspace.
int cudnnBackendGetAttribute(void*, int attribute, int type, long room, long* found, void* values) {
  constexpr int kInt64 = 3, kDescriptor = 15, kInt32 = 23, kKnobChoices = 302;
  if (found) *found = type == kInt64 || type == kInt32 || (type == kDescriptor && attribute != kKnobChoices);
  if (values && room && type == kInt64) *static_cast<long*>(values) = 0;
  if (values && room && type == kInt32) *static_cast<int*>(values) = 0;
  return 0;
}

int cudnnSetTensorNdDescriptor(void*, int, int rank, const int* sizes, const int*) {
  if (rank > 8) return kNotSupported;
  for (int axis = 0; axis < rank; ++axis) {
    if (sizes[axis] <= 0) return kBadParameter;
  }
  return 0;
}

// onnxruntime asks this only of a recurrent layer's weights, which here are all the same single number.
int cudnnGetTensorNdDescriptor(void*, int, int* type, int* rank, int* sizes, int* strides) {
  *type = 0;
  *rank = 3;
  for (int axis = 0; axis < 3; ++axis) sizes[axis] = strides[axis] = 1;
  return 0;
}

int cudnnGetRNNWeightParams(void*, void*, int, size_t, void* weights, int, void*, void** matrix, void*,
                            void** bias) {
  if (matrix) *matrix = weights;
  if (bias) *bias = weights;
  return 0;
}

static int needs_little(size_t* bytes) {
  if (bytes) *bytes = 8;
  return 0;
}

int cudnnDropoutGetStatesSize(void*, size_t* bytes) { return needs_little(bytes); }
int cudnnGetReductionIndicesSize(void*, void*, void*, void*, size_t* bytes) { return needs_little(bytes); }
int cudnnGetReductionWorkspaceSize(void*, void*, void*, void*, size_t* bytes) { return needs_little(bytes); }

int cudnnGetConvolutionForwardWorkspaceSize(void*, void*, void*, void*, void*, int, size_t* bytes) {
  return needs_little(bytes);
}

int cudnnGetRNNTempSpaceSizes(void*, void*, int, void*, size_t* work, size_t* reserve) {
  needs_little(reserve);
  return needs_little(work);
}

// The older interface, which FusedConv uses.

struct Algorithm {
  int number, status;
  float milliseconds;
  size_t workspace;
  int determinism, math, reserved[3];
};

int cudnnGetConvolutionForwardAlgorithm_v7(void*, void*, void*, void*, void*, int, int* found,
                                           Algorithm* best) {
  stand_in_count(kSearches);
  stand_in_count(kPlans);
  *found = 1;
  *best = {};
  return 0;
}

int cudnnFindConvolutionForwardAlgorithmEx(void*, void*, void*, void*, void*, void*, void*, void*, int,
                                           int* found, Algorithm* best, void*, size_t) {
  return cudnnGetConvolutionForwardAlgorithm_v7(nullptr, nullptr, nullptr, nullptr, nullptr, 1, found, best);
}
}
