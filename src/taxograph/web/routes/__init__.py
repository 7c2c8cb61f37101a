"""The HTTP handlers, one module per screen."""
