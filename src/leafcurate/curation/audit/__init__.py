"""`audit`: leaks, conflicts and poor photos."""
