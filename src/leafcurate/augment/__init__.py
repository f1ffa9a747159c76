"""Pixels and boxes in, pixels and boxes out. Touches no file of a dataset."""
