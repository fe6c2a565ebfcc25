// The CUDA kernel's launch functions. They are plain C, so they can be driven without onnxruntime.
// Tensors and scratch are device memory, and the last two functions return a cudaError_t.
#pragma once

#include "multiclass_nms/problem.h"

namespace gf::multiclass_nms {

GF_EXPORT size_t gf_multiclass_nms_scratch_bytes(const Problem* problem);

// Chooses the detections, and waits for the stream to learn how many there are.
GF_EXPORT int gf_multiclass_nms_select(const Problem* problem, void* scratch, int32_t* total, void* stream);

// Queues the writing of what was selected into the same scratch.
GF_EXPORT int gf_multiclass_nms_write(const Problem* problem, void* scratch, const Outputs* outputs,
                                      void* stream);

}  // namespace gf::multiclass_nms
