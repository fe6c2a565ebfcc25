"""Running a model on onnxruntime's CUDA provider."""
