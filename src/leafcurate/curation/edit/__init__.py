"""`exclude`, `include` and `relabel`: decisions that a dataset stores, and that outlast later merges."""
