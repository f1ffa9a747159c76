"""Per-image work on local workers or on Ray, and its progress bar."""
