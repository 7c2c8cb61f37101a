"""The normalized fields of a record, without the differences that databases introduce."""

import html
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from taxograph.corpus.readers.ids import CONTENT_ID_PATTERN
from taxograph.utils.arxiv_ids import parse_arxiv_id

type Document = dict[str, Any]

# Schemes in which an identifier denotes one work. An ISBN is shared by all chapters of a book.
WORK_SCHEMES = ("doi", "pmid", "pmcid", "arxiv", "wos", "scopus")
# Only this many leading characters or names are compared, which bounds the cost of one comparison.
MAX_TITLE_CHARACTERS = 1000
MAX_TEXT_CHARACTERS = 3000
MAX_AUTHORS = 30

_MARKUP_PATTERN = re.compile(r"</?[A-Za-z][\w:-]*(\s[^<>=]*=[^<>]*)?/?>|\\[A-Za-z]+(?=\{)|\\[`'^\"~]|[{}]")
_DIACRITIC_PATTERN = re.compile("[\u0300-\u036f]")
_WORD_PATTERN = re.compile(r"\d+|[^\W\d_]+")
# Ovid and Embase append "[Review] [45 refs]" or the language; PubMed appends "(author's transl)".
_LANGUAGES = (
    "chinese|croatian|czech|danish|dutch|english|finnish|french|german|greek|hebrew|hungarian|italian|japanese|korean|"
    "norwegian|persian|polish|portuguese|romanian|russian|serbian|slovak|spanish|swedish|turkish|ukrainian"
)
_ANNOTATION_PATTERN = re.compile(
    rf"\[(\d+ refs|review|(article in )?({_LANGUAGES}))\]|\(author's transl\)", re.IGNORECASE
)
# What remains of a tag or an entity from which a database has removed the punctuation.
_MARKUP_RESIDUE = frozenset({"inf", "quot", "sup"})
_ELLIPSIS_PATTERN = re.compile(r"(\.\.\.|…)\W{0,3}$")
_INITIALS_PATTERN = re.compile(r"\b[A-Z]{1,3}\b")
_GREEK_NAMES = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "κ": "kappa", "μ": "mu"}
_LETTERS_WITHOUT_DECOMPOSITION = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
_TRANSLITERATION = str.maketrans(_GREEK_NAMES | _LETTERS_WITHOUT_DECOMPOSITION)
_NAME_STOP_WORDS = frozenset({"and", "anon", "anonymous", "de", "del", "den", "der", "jr", "la", "the", "van", "von"})


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """The fields of one record that duplicate detection compares.

    Attributes
    ----------
    title_words : tuple of str
        The result of `split_words`, without a database's annotations.
    title_key : str
        `title_words`, concatenated.
    is_truncated : bool
        Whether the title ends in an ellipsis.
    is_translated : bool
        Whether the title is in square brackets, which is how PubMed marks a translation.
    text : str
        The text, not normalized: few records reach the comparison that needs its words.
    author_names : tuple of tuple of str
        The words of each author's name, without initials and particles.
    year : int or None
    identifiers : frozenset of (str, str)
        The scheme and the value of each identifier in `WORK_SCHEMES`.
    has_explicit_id : bool
        Whether the source provided the record's id.
    """

    title_words: tuple[str, ...]
    title_key: str
    is_truncated: bool
    is_translated: bool
    text: str
    author_names: tuple[tuple[str, ...], ...]
    year: int | None
    identifiers: frozenset[tuple[str, str]]
    has_explicit_id: bool


def compute_fingerprint(document: Mapping[Any, Any]) -> Fingerprint:
    """Return the fingerprint of `document`, a row of a corpus table."""
    title = _ANNOTATION_PATTERN.sub("", document["title"][:MAX_TITLE_CHARACTERS]).strip()
    words = split_words(title.replace("&amp;", "&").replace(" & ", " and "))
    title_words = [word for word in words if word not in _MARKUP_RESIDUE]
    author_names = map(_split_name, document.get("authors", [])[:MAX_AUTHORS])
    year = document.get("date", "")[:4]
    return Fingerprint(
        title_words=tuple(title_words),
        title_key="".join(title_words),
        is_truncated=_ELLIPSIS_PATTERN.search(title) is not None,
        is_translated=title.startswith("[") and title.rstrip(". ").endswith("]"),
        text=document["text"],
        author_names=tuple(filter(None, author_names)),
        year=int(year) if year.isdecimal() else None,
        identifiers=_collect_identifiers(document),
        has_explicit_id=CONTENT_ID_PATTERN.fullmatch(document["id"]) is None,
    )


def split_words(text: str) -> list[str]:
    """Return the case-folded words and numbers of `text`, without markup, accents and punctuation."""
    text = _MARKUP_PATTERN.sub("", html.unescape(text))
    if not text.isascii():
        text = unicodedata.normalize("NFKD", text).casefold()
        text = _DIACRITIC_PATTERN.sub("", text).translate(_TRANSLITERATION)
    return _WORD_PATTERN.findall(text.lower())


def _split_name(name: str) -> tuple[str, ...]:
    if not name.isupper():
        name = _INITIALS_PATTERN.sub("", name)
    words = [word for word in split_words(name.replace("'", "")) if len(word) > 1 and word not in _NAME_STOP_WORDS]
    # "Mueller" is a transliteration of "Müller".
    return tuple(word.replace("ae", "a").replace("oe", "o").replace("ue", "u") for word in words)


def _collect_identifiers(document: Mapping[Any, Any]) -> frozenset[tuple[str, str]]:
    pairs = [identifier.lower().partition(":")[::2] for identifier in document.get("identifiers", [])]
    pairs.append(("doi", document.get("doi", "")))
    identifiers = set()
    for scheme, value in pairs:
        # A preprint's DOI is its arXiv id, and must not conflict with the DOI of the published version.
        if scheme == "doi" and (arxiv_id := parse_arxiv_id(value)):
            identifiers.add(("arxiv", arxiv_id))
        elif scheme in WORK_SCHEMES and value:
            identifiers.add((scheme, value))
    # `scrape` stores the arXiv id in the id column only.
    if arxiv_id := parse_arxiv_id(document["id"]):
        identifiers.add(("arxiv", arxiv_id))
    return frozenset(identifiers)
