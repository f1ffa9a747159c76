"""`split`: train, val and test, or folds, made of whole groups."""
