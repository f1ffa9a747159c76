"""Network blocks, one a file."""
