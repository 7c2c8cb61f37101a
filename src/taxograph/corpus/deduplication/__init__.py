"""Recognition of records that describe the same work."""
