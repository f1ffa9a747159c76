"""A disease on one tree over time."""
