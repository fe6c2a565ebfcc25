"""Rewrites that replace a pattern of several nodes with one operator."""
