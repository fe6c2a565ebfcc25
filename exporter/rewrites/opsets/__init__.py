"""Conversion to another opset than the one that rules write."""
