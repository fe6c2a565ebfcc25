"""Arithmetic that the rules of every framework share. Images are channels-first here."""
