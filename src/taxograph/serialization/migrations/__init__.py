"""Conversions of stored state from earlier format versions to the current one."""
