"""Elementary and special functions, linear algebra, reductions and random draws."""
