"""A protocol of plain text, which test_protocols.py adds to a server."""
