"""The training examples, which `export` writes and `train` reads."""
