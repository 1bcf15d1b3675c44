"""Correlation-filter trackers: arrays in, boxes out."""
