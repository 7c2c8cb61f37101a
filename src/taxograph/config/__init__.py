"""The typed configuration, overrides and presets."""
