"""What a dataset is: records, boxes, the taxonomy, findings and errors."""
