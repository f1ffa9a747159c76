"""The steps in order, from one file or as a demonstration."""
