"""Joins sources, algorithms and writers, for one video or many."""
