"""JSON that is read and written a piece at a time, for the routes of any protocol."""
