"""Recognition of column names that are a known word with qualifiers, a typo or a translation."""

import difflib
import re
import unicodedata

# Corpus column -> space-separated head words, without accents.
_HEAD_WORDS = {
    "title": "title titles titel titre titulo titolo",
    "text": "abstract abstracts text summary description resumen resumo zusammenfassung riassunto",
    "authors": "author authors autor autoren autores auteur auteurs autori",
    "keywords": "keyword keywords schlagworter",
    "date": "year date jahr annee datum",
    "doi": "doi",
}
_COMMON_QUALIFIERS = "the of s article paper document doc item record work study primary main dc prism en english"
# Corpus column -> the other words that its name can contain. "Source title" and "Author ID" match nothing.
_QUALIFIERS = {
    "title": "full original text",
    "text": "full original plain raw clean cleaned body content note short long project",
    "authors": "full name names list all",
    "keywords": "author authors list index all",
    "date": "publication pub published issue online print",
    "doi": "number",
}
_MIN_SIMILARITY = 0.85
_MAX_NAME_LENGTH = 60


def match_near_spelling(name: str) -> str | None:
    """Return the corpus column that `name` denotes, such as "text" for "Article_Abstract (EN)", or None."""
    ascii_name = unicodedata.normalize("NFKD", name[:_MAX_NAME_LENGTH]).encode("ascii", "ignore").decode()
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", ascii_name)]
    for corpus_column, head_words in _HEAD_WORDS.items():
        qualifiers = f"{_COMMON_QUALIFIERS} {_QUALIFIERS[corpus_column]}".split()
        is_head = [_is_head_word(word, head_words.split()) for word in words]
        if any(is_head) and all(matches or word in qualifiers for word, matches in zip(words, is_head, strict=True)):
            return corpus_column
    return None


def _is_head_word(word: str, head_words: list[str]) -> bool:
    # Short words differ from unrelated ones by a single letter ("date", "data"), so they must match exactly.
    long_head_words = [head_word for head_word in head_words if len(head_word) >= len("authors")]
    return word in head_words or bool(difflib.get_close_matches(word, long_head_words, 1, _MIN_SIMILARITY))
