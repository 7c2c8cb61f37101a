"""Splitting of a delimited line whose exporter did not double the quotes inside its cells."""

import re


def split_line_with_stray_quotes(line: str, delimiter: str, cell_count: int) -> list[str] | None:
    """Return the cells of `line`, or None if no interpretation of its quotes gives `cell_count` cells."""
    separator = re.escape(delimiter)
    cell_patterns = (
        # Quotes inside a quoted cell: "A 5" wing, said "he", is long". A space after the delimiter indicates prose.
        rf'"(?P<quoted>.*?)"(?={separator}(?! )|$)|(?!")[^{separator}]*+',
        # An unquoted cell that begins with a quotation: "Aloft" swifts
        rf'"(?P<quoted>(?:[^"]|"")*+)"(?={separator}|$)|(?:[^"{separator}]|"[^"{separator}]*+")*+',
    )
    for cell_pattern in cell_patterns:
        cells = _match_cells(re.compile(cell_pattern), line.rstrip("\r\n"), delimiter)
        if len(cells) == cell_count:
            return cells
    return None


def _match_cells(cell_pattern: re.Pattern[str], line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`, or an empty list unless it is a delimited sequence of `cell_pattern` matches."""
    cells = []
    start = 0
    while match := cell_pattern.match(line, start):
        cells.append(match[0] if match["quoted"] is None else re.sub(r'["\\]"', '"', match["quoted"]))
        if match.end() == len(line):
            return cells
        if line[match.end()] != delimiter:
            break
        start = match.end() + 1
    return []
