"""Drawing and the window."""
