"""BibTeX files, as exported by reference managers and literature databases."""

import contextlib
import functools
import logging
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
lazy import bibtexparser
lazy from bibtexparser import model
lazy from bibtexparser.middlewares.names import split_multiple_persons_names
lazy from pylatexenc import latex2text

from taxograph.corpus import limits
from taxograph.corpus.formats.references import Field, Record, make_reference_tables, serialize_source_record
from taxograph.corpus.formats.text_io import read_text
from taxograph.utils.exceptions import InputError

_VERBATIM_FIELDS = ("file", "url", "doi", "eprint")
_MAX_LATEX_CHARACTERS = 100_000  # decoding is slow, so a longer value only loses its braces
_MISSING_KEY_PATTERN = re.compile(
    r"(@(?!string|comment|preamble)[a-z]+ ?\{)(?=\s*+[\w-]++\s*+=\s*[{\"\d])", re.IGNORECASE
)
_COMMA_KEY_PATTERN = re.compile(r"^(@[A-Za-z]+\{)([^\n={}@]{1,200}),(?=[ \t]*$)", re.MULTILINE)
# A field that fills one line, and precedes another field or the end of the entry.
_SINGLE_LINE_FIELD_PATTERN = re.compile(
    r"^([ \t]*+[\w-]++[ \t]*+=[ \t]*+\{)(.*)(?=\},[ \t]*+\n[ \t]*+(?:[\w-]++[ \t]*+=[ \t]*+\{|\}$))", re.MULTILINE
)
_MISSING_COMMA_PATTERN = re.compile(
    r"^[ \t]*+[\w-]++[ \t]*+=[ \t]*+\{.*\}(?=[ \t]*+\n[ \t]*+[\w-]++[ \t]*+=[ \t]*+\{)", re.MULTILINE
)
_VALUE_SYNTAX_PATTERN = re.compile(r'\\.|[{}"#]', re.DOTALL)
_FONT_MACROS = ("texttt", "textsf", "mbox")  # replaced by their argument
_SYMBOL_MACROS = {
    "textless": "<",
    "textgreater": ">",
    "textbar": "|",
    "textbraceleft": "{",
    "textbraceright": "}",
    "textasciicircum": "^",
    "textunderscore": "_",
    "LaTeX": "LaTeX",
    "TeX": "TeX",
}


def read_bibtex(path: Path) -> Iterator[pd.DataFrame]:
    """Read `path` as one raw table, with one column per BibTeX field and the citation key as `id`."""
    repair_counts: Counter[str] = Counter()
    text = _normalize_syntax(read_text(path), repair_counts)
    limits.check_document_count(text.count("\n@"), path)
    with _suppress_parser_warnings():
        blocks = bibtexparser.parse_string(text, parse_stack=[]).blocks
    expander = _ValueExpander(path, len(text))
    entries = []
    for block in blocks:
        while isinstance(block, model.ParsingFailedBlock):
            if block.ignore_error_block is None:  # otherwise, the block only repeats a key or a field
                raise _make_entry_error(block, path)
            block = block.ignore_error_block
        if isinstance(block, model.String):
            expander.macros[block.key.lower()] = expander.expand_value(block.value, block)
        elif isinstance(block, model.Entry):
            entries.append(block)
    if not entries:
        raise InputError(f"{path} has no BibTeX entry. Export it again.")
    numbered_records = []
    for entry in entries:
        fields = [(field.key, expander.expand_value(field.value, entry)) for field in entry.fields]
        repair_counts["missing citation keys replaced"] += not entry.key
        repair_counts["repeated fields combined"] += len(fields) - len({name.lower() for name, _ in fields})
        numbered_records.append((_get_line_number(entry), _to_record(entry, fields)))
    field_names = {"id": ["citation key"], "authors": ["author"]}
    return make_reference_tables(numbered_records, path, "line", repair_counts, field_names)


def _normalize_syntax(text: str, repair_counts: Counter[str]) -> str:
    """Correct the invalid BibTeX that exporters write: no key, a comma in a key, no comma, unpaired braces."""

    def escape_field(match: re.Match[str]) -> str:
        value = _escape_unpaired_braces(match[2])
        repair_counts["unpaired braces escaped"] += value != match[2]
        return match[1] + value

    text = _COMMA_KEY_PATTERN.sub(lambda match: f"{match[1]}{match[2].replace(',', '')},", text)
    text = _MISSING_KEY_PATTERN.sub(r"\1,", text)
    text = _MISSING_COMMA_PATTERN.sub(_append_comma_if_balanced, text)
    return _SINGLE_LINE_FIELD_PATTERN.sub(escape_field, text)


def _append_comma_if_balanced(match: re.Match[str]) -> str:
    return f"{match[0]}," if match[0].count("{") == match[0].count("}") else match[0]


def _escape_unpaired_braces(value: str) -> str:
    if value.count("{") == value.count("}") or len(value) > _MAX_LATEX_CHARACTERS:
        return value
    open_indices = []
    unpaired_indices = set()
    for match in _VALUE_SYNTAX_PATTERN.finditer(value):
        if match[0] == "{":
            open_indices.append(match.start())
        elif match[0] == "}" and open_indices:
            open_indices.pop()
        elif match[0] == "}":
            unpaired_indices.add(match.start())
    unpaired_indices.update(open_indices)
    return "".join(
        f"\\{character}" if index in unpaired_indices else character for index, character in enumerate(value)
    )


class _ValueExpander:
    """Removes the delimiters of values, and expands `@string` macros and `#` under a limit on the total size."""

    def __init__(self, path: Path, file_length: int) -> None:
        self.macros: dict[str, str] = {}
        self._path = path
        self._remaining_characters = 2 * file_length + limits.MAX_LINE_CHARACTERS

    def expand_value(self, value: str, block: Any) -> str:
        """Return the text of `value`, which is a field of `block` as it is written in the file."""
        parts = [self._expand_operand(operand.strip()) for operand in _split_operands(value)]
        length = sum(map(len, parts))
        self._remaining_characters -= length
        if length > limits.MAX_CHARACTERS or self._remaining_characters < 0:
            raise limits.make_document_length_error(f"{self._path}, line {_get_line_number(block)}")
        return "".join(parts)

    def _expand_operand(self, operand: str) -> str:
        if len(operand) > 1 and operand[0] + operand[-1] in ("{}", '""'):
            return operand[1:-1]
        return self.macros.get(operand.lower(), operand)


def _split_operands(value: str) -> Iterator[str]:
    """Split `value` at each `#` outside braces and quotes."""
    start = 0
    depth = 0
    is_quoted = False
    for match in _VALUE_SYNTAX_PATTERN.finditer(value) if "#" in value else ():
        depth += {"{": 1, "}": -1}.get(match[0], 0)
        if depth == 0 and match[0] == '"':
            is_quoted = not is_quoted
        elif depth == 0 and match[0] == "#" and not is_quoted:
            yield value[start : match.start()]
            start = match.end()
    yield value[start:]


@contextlib.contextmanager
def _suppress_parser_warnings() -> Iterator[None]:
    """Suppress the warnings of bibtexparser, which duplicate the InputError for a failed block."""
    parser_logger = logging.getLogger("bibtexparser")
    previous_level = parser_logger.level
    parser_logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        parser_logger.setLevel(previous_level)


def _get_line_number(block: Any) -> int:
    return (block.start_line or 0) + 1


def _make_entry_error(block: Any, path: Path) -> InputError:
    message = " ".join(str(getattr(block.error, "abort_reason", block.error)).split())
    first_sentence = message.split(". ")[0].rstrip(".")
    return InputError(
        f"{path}, line {_get_line_number(block)}: the entry cannot be parsed ({first_sentence}). Correct or remove it."
    )


def _to_record(entry: Any, fields: list[Field]) -> Record:
    """Decode `fields`. Repeated authors and keywords are concatenated; any other field keeps its first value."""
    values: dict[str, str] = {}
    authors: list[str] = []
    for original_name, value in fields:
        name = original_name.lower()
        if name == "author":
            authors += map(_decode_latex, split_multiple_persons_names(value))
        elif not values.get(name):
            values[name] = value if name in _VERBATIM_FIELDS else _decode_latex(value)
        elif name == "keywords":
            separator = ";" if ";" in values[name] + value else ","
            values[name] += f"{separator} {_decode_latex(value)}"
    eprint_archive = values.get("archiveprefix") or values.get("eprinttype") or "arxiv"
    if eprint_archive.lower() in ("pubmed", "pmid"):
        values["pmid"] = values.pop("eprint", "")
    source_record = serialize_source_record("bibtex", fields, type=entry.entry_type, key=entry.key)
    return values | {"id": entry.key, "authors": authors, "date": _extract_date(values), "source_record": source_record}


def _extract_date(fields: dict[str, str]) -> str:
    if fields.get("date"):
        return fields["date"]
    year = fields.get("year", "")
    month = fields.get("month", "")
    if not year.isdigit() or not month:
        return year
    return f"{year}-{month}" if month.isdigit() else f"{month} {year}"


def _decode_latex(value: str) -> str:
    """Convert LaTeX to Unicode text with normalized whitespace. Invalid LaTeX is not converted."""
    if len(value) <= _MAX_LATEX_CHARACTERS and re.search(r"[\\$~]|--|``|''", value):
        # Exporters leave %, & and # unescaped, which LaTeX parses as syntax. An unpaired $ is also literal text.
        has_unpaired_dollar = len(re.findall(r"(?<!\\)\$", value)) % 2 == 1
        unescaped_pattern = r"(?<!\\)[%&#$]" if has_unpaired_dollar else r"(?<!\\)[%&#]"
        latex = re.sub(r"\\href\{[^{}]*\}", "", value)
        latex = re.sub(unescaped_pattern, r"\\\g<0>", latex)
        latex = re.sub(r"(?<![^\s(])~(?=\d)", r"\\textasciitilde{}", latex)  # "~5 km" means approximately
        with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError, RecursionError):
            value = _get_latex_decoder().latex_to_text(latex)
    else:
        value = value.replace("{", "").replace("}", "")
    return " ".join(value.split())


@functools.cache
def _get_latex_decoder() -> Any:
    macros = [latex2text.MacroTextSpec(name, discard=False) for name in _FONT_MACROS]
    macros += [latex2text.MacroTextSpec(name, symbol) for name, symbol in _SYMBOL_MACROS.items()]
    context = latex2text.get_default_latex_context_db()
    context.add_context_category("exports", macros=macros, prepend=True)
    return latex2text.LatexNodes2Text(context, math_mode="verbatim")
