"""Finding and reading text with PaddleOCR's models."""
