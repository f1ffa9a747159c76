"""`export`: a dataset in a trainer's format."""
