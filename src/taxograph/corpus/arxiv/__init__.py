"""Fetching papers from the arXiv API and merging them into existing records."""
