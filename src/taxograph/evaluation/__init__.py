"""Fitting models on splits, computing their metrics, and comparing them."""
