"""The state codec, the model directory format, and migrations from earlier format versions."""
