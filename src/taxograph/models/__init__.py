"""The model families, which share one scikit-learn estimator interface."""
