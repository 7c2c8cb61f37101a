"""The default model: multiple kernel ridge regression over document views, stacked with label propagation."""
