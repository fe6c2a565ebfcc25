"""The protocol's tensors and messages."""
