"""`graphferry op`: start, build and test an op of one's own."""
