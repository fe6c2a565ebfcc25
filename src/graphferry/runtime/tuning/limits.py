"""Which models are tuned. This module imports nothing, so the server's front can use it."""

MIN_BYTES = 16 << 10  # of a model's files
MAX_BYTES = 512 << 20
MEMORY_FACTOR = 4  # For a moment, tuning holds the weights up to so many times.
DISK_FACTOR = 5  # onnxruntime's copy of them, and ours, which Winograd makes up to four times as large
MIN_RUN_SECONDS = 1e-4  # The call around a run costs as much.
