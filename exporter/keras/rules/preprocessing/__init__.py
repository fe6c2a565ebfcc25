"""The layers that prepare pictures, sound, text and features."""
