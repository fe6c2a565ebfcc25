"""Strings, Unicode, regular expressions and lookup tables."""
