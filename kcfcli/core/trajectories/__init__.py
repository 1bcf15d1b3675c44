"""Improved dense trajectories: arrays in, feature rows out."""
