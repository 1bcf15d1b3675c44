"""The fast preset: the same descriptors on a fixed grid over small frames, with no tracking."""
