"""Export in less than float32's precision, and measure what that costs."""
