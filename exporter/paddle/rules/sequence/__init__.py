"""Paddle's operators on LoD tensors, and its decoders."""
