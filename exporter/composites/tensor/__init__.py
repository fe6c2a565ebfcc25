"""Indexing, sorting and rearranging dense, ragged and sparse tensors."""
