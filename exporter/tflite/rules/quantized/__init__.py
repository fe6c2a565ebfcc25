"""Between the levels of a quantized tensor and real numbers."""
