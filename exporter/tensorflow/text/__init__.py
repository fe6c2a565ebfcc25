"""What the rules of tensorflow-text share: its tables of Unicode, and readers of its compiled models."""
