"""The report: one self-contained HTML page, and its figures as SVG files."""
