"""Load against any Open Inference Protocol server, and what it shows."""
