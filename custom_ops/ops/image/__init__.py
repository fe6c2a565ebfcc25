"""Sampling images at computed points."""
