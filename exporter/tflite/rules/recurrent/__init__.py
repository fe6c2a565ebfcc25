"""The fused operators that carry a state from step to step."""
