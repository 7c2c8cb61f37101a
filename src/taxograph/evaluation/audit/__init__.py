"""Checks of the data and the graphs for leakage and other causes of misleading metrics."""
