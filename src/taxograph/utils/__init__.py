"""Exceptions, atomic writes, progress, devices and parallel execution."""
