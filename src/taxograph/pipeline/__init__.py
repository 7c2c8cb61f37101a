"""The DVC pipeline: support code for its stages, its artifacts, and the project scaffold."""
