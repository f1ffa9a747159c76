"""`merge`: bring sources into a dataset."""
