"""The data, titles and captions of the figures. This package does not import matplotlib eagerly."""
