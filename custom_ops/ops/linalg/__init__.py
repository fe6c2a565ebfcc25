"""Dense linear algebra on batches of matrices."""
