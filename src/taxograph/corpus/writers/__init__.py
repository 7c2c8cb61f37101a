"""Conversion of a corpus and its classes to reference formats and to a reading list."""
