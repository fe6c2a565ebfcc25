"""The custom operators that published models commonly hold."""
