"""The files that users give and get."""
