"""Showing a dataset in an editor, and bringing the edits back."""
