"""The Open Inference Protocol, with the extensions that Triton's clients use."""
