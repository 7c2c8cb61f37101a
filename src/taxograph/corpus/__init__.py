"""The corpus table, its readers and sources, labels, the taxonomy and the splits."""
