"""`review`: show a dataset in an editor, and bring the edits back."""
