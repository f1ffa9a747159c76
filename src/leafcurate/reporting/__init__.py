"""What a dataset holds, as tables, pictures and pages."""
