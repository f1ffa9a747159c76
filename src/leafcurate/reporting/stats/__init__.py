"""`stats`: what a dataset holds, counted as an export would hold it, and a diagnosis of each source."""
