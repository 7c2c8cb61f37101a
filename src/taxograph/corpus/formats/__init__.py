"""Readers and writers of file formats, one module per format. `registry` maps file suffixes to them.

A reader yields raw tables: DataFrames with the file's original column names. The index of a raw table is
each row's location in the file, and the index name is the unit: "row", "line", "record" or "file".
"""
