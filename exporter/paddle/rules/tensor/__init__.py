"""Paddle's operators that create, index and rearrange tensors."""
