"""The functions with which users add operators to a program."""
