"""Measuring and truncating the text labels of plots."""

import unicodedata

INCHES_PER_COLUMN = 0.072


def format_label(text: str, max_columns: int = 34) -> str:
    """Replace the characters of `text` that XML forbids, and truncate it to a display width of `max_columns`."""
    label = "".join(" " if _is_invalid_in_xml(character) else character for character in text)
    if _count_columns(label) <= max_columns:
        return label
    # Class names often differ only in their suffixes, so the ellipsis replaces the middle.
    affix_length = max_columns // 2
    while _count_columns(truncated := f"{label[:affix_length]}…{label[-affix_length:]}") > max_columns:
        affix_length -= 1
    return truncated


def estimate_text_width(labels: list[str]) -> float:
    """Estimate the width of the widest of `labels`, in inches."""
    return INCHES_PER_COLUMN * max(map(_count_columns, labels), default=0)


def _is_invalid_in_xml(character: str) -> bool:
    return unicodedata.category(character) in ("Cc", "Cs") or character in "\ufffe\uffff"


def _count_columns(text: str) -> int:
    """Return the display width of `text`, in which East Asian wide and fullwidth characters count twice."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in text)
