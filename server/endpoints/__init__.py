"""The ports that calls come in through."""
