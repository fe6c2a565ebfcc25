"""Checking, queueing and running calls: arrays in, arrays out. It knows no protocol and no repository."""
