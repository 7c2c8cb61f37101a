"""Removal of the markup and the placeholders that databases put in titles, abstracts and names."""

import html
import re

MISSING_VALUE_STRINGS = {"", "None", "null", "NULL", "nan", "NaN", "NA", "N/A", "n/a", "#N/A"}

_PLACEHOLDER_PATTERN = re.compile(
    r"[\[(]?(no (abstract|title|summary|author name|authors?)( is| was)?( available| provided| found| listed)?"
    r"( for this \w+)?|(abstract |title )?(not available|unavailable)|none available|n/a)\.?[\])]?\.?",
    re.IGNORECASE,
)
_MAX_PLACEHOLDER_LENGTH = 60
_BLOCK_TAGS = "p|br|div|h[1-6]|li|ul|ol|sec|section|title|abstract|abstracttext|label|list|list-item|para|table|tr|td"
_INLINE_TAGS = (
    "i|b|u|a|em|strong|sub|sup|inf|sc|scp|span|font|small|tt|italic|bold|underline|monospace|xref|ext-link|uri|img|"
    "math|mi|mo|mn|mrow|msub|msup|mtext|tex|tex-math|formula|inline-formula|inline-graphic|named-content|"
    "styled-content|alternatives"
)
_ATTRIBUTES = r"""(?:\s+[\w:.-]+\s*=\s*(?:"[^"<>]*"|'[^'<>]*'|[^\s"'<>]+))*+\s*/?>"""
# Only known or namespaced tags match, so that "a<b and c>d" and "vector<int>" remain text.
_BLOCK_TAG_PATTERN = re.compile(rf"</?(?:\w+:)?(?:{_BLOCK_TAGS}){_ATTRIBUTES}", re.IGNORECASE)
_INLINE_TAG_PATTERN = re.compile(
    rf"</?(?:\w+:[a-z][\w-]*|{_INLINE_TAGS}){_ATTRIBUTES}|<!\[CDATA\[|\]\]>", re.IGNORECASE
)
_ABSTRACT_HEADING_PATTERN = re.compile(r"<((?:jats:)?title|h\d)>\s*(?:abstract|summary)\s*</\1>", re.IGNORECASE)
# The semicolon is required, because html.unescape also converts the "&para" of "a&parameter".
_ENTITY_PATTERN = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[A-Za-z][A-Za-z0-9]{1,30});")
_MAX_ESCAPE_DEPTH = 3
# Control characters, IEEE's end-of-text mark, EBSCO's provenance note, and a heading that Dimensions joins to the text.
_ARTIFACT_PATTERN = re.compile(
    r"[\x00-\x08\x0e-\x1b]|<<ETX>>|\[ABSTRACT FROM (?:AUTHOR|PUBLISHER)S?\]|"
    r"^Abstract(?=(?:A|We|The|This|In) |Background|Purpose|Objective)"
)


def is_placeholder(text: str) -> bool:
    """Return whether the stripped `text` denotes a missing value, such as "NA" or "[No abstract available]"."""
    if len(text) > _MAX_PLACEHOLDER_LENGTH:
        return False
    return text in MISSING_VALUE_STRINGS or _PLACEHOLDER_PATTERN.fullmatch(text) is not None


def remove_export_artifacts(text: str) -> str:
    """Apply `remove_markup` to a title or an abstract, and remove the marks that databases add to it."""
    text_without_marks = _ARTIFACT_PATTERN.sub("", text)
    return remove_markup(text if len(text_without_marks) == len(text) else text_without_marks.strip())


def remove_markup(text: str) -> str:
    """Decode entities and remove HTML, JATS and MathML tags. Text without either is returned unchanged."""
    if "<" not in text and "&" not in text:
        return text
    plain_text = text
    for _ in range(_MAX_ESCAPE_DEPTH):
        plain_text = _ENTITY_PATTERN.sub(_decode_entity, plain_text)
    plain_text = _ABSTRACT_HEADING_PATTERN.sub(" ", plain_text)
    plain_text = _BLOCK_TAG_PATTERN.sub(" ", plain_text)
    if "<" in text or "<" in plain_text:
        plain_text = _INLINE_TAG_PATTERN.sub("", plain_text)
    return text if plain_text == text else " ".join(plain_text.split())


def _decode_entity(match: re.Match[str]) -> str:
    decoded = html.unescape(match[0])
    is_partial_match = len(decoded) > 2  # an entity is at most two code points
    return match[0] if is_partial_match else decoded
