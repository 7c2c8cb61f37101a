"""The column names that databases and reference managers export. Names are comma-separated, in priority order."""

from collections.abc import Collection
from dataclasses import dataclass, field

from taxograph.corpus.formats.cells import normalize_column_name


def parse_names(names: str) -> list[str]:
    """Return the normalized form of each of the comma-separated `names`."""
    return [normalize_column_name(name) for name in names.split(",") if name]


# Generated ids are hashes of these columns, so an addition here would change the ids of existing documents.
ID_HASH_ALIASES = {
    "title": "title, article title, document title, paper title, headline, ti",
    "text": "text, abstract, abstract note, summary, body, content, full text, description, document, sentence, ab",
}
SCREENING_LABEL_ALIASES = "asreview label, included, final included, label included"
# Scheme -> the columns that contain identifiers. The values of "embedded" columns include their scheme.
IDENTIFIER_ALIASES = {
    "identifiers": "identifiers, taxograph ids",
    "pmid": "pmid, pubmed id, medline pmid, ids.pmid, pubmed",
    "pmcid": "pmcid, pmc id, ids.pmcid",
    "arxiv": "arxiv, arxiv id, eprint",
    "isbn": "isbn, isbns",
    "embedded": "ut, ut unique wos id, eid, accession number, unique id",
}
COLUMN_ALIASES = {
    # "ut" precedes "id" because Web of Science stores keywords in its ID column.
    "id": "ut, ut unique wos id, id, paper id, doc id, document id, arxiv id, key, eid, pmid, doi",
    "title": f"{ID_HASH_ALIASES['title']}, item title, title primary, primary title",
    "text": f"{ID_HASH_ALIASES['text']}, abstract text, notes abstract, abstract inverted index",
    "label": f"label, labels, class, taxonomy, {SCREENING_LABEL_ALIASES}, category, topic, target",
    "split": "split",
    "date": (
        "date, release date, publication date, published, issued, listed, listed date, date published, "
        "date of publication, pub date, cover date, year, publication year, py, pub year, published year, "
        "year published, year of publication"
    ),
    "authors": (
        "author full names, authors, author, au, author names, authors primary, primary authors, first authors, "
        "authorships.author.display_name, authorships.raw_author_name, authorships, author.display_name"
    ),
    "categories": "categories, secondary categories, wos categories, web of science categories",
    "keywords": (
        "keywords, keyword, author keywords, index keywords, keywords plus, tags, manual tags, automatic tags, "
        "mesh terms, ieee terms, inspec controlled terms, keywords.display_name, subject terms, identifier keywords, "
        "emtree medical index terms (major focus), emtree drug index terms (major focus)"
    ),
    "doi": "doi, item doi, ids.doi, digital object identifier, doi link, doi url",
    "identifiers": ", ".join(IDENTIFIER_ALIASES.values()),
    "url": (
        "url, link, article url, document url, external url, source urls, primary_location.landing_page_url, plink, "
        "pdf link, full text link, embase link, dimensions url, source linkout"
    ),
    "venue": (
        "venue, source title, publication title, journal, journal title, journal name, journal/book, periodical full, "
        "booktitle, container title, primary_location.source.display_name, pubtitle, secondary title"
    ),
    "source_record": "source record",
}
# Names that are too general for a user-defined table, and apply only to a bibliographic one.
BIBLIOGRAPHIC_ALIASES = {
    "title": "display name",
    "authors": "contributors, creators, creator, corporate author, corporate authors, group authors",
    "keywords": "subjects",
    "identifiers": "extra, note",
    "venue": "source, publication",
}
# In a bibliographic table from an unknown exporter, these columns hold the publisher's classification.
PUBLISHER_CLASS_NAMES = parse_names("category, topic, target")
# A table with several of these columns is bibliographic.
BIBLIOGRAPHIC_NAMES = parse_names(
    "doi, item doi, pmid, pubmed id, issn, isbn, volume, issue, pages, start page, publisher, journal, journal title, "
    "source title, publication title, publication year, document type, publication type, accession number"
)
# Columns that hold long text and are never an abstract or a title, as parts of a normalized name.
METADATA_NAME_PARTS = parse_names(
    "affiliation, address, reference, citation, cited, funding, funder, acknowledg, author, editor, copyright, rights, "
    "conference, meeting, publisher, source, journal, keyword, terms, subjects, chemical, attachment, file, url, link, "
    "organization, institution, correspondence, license, series, fields of, research areas, categor, extra"
)


@dataclass(frozen=True)
class Database:
    """An exporter that its header identifies.

    Attributes
    ----------
    name : str
        The name of the database.
    signature : str
        Columns that all occur in its exports.
    aliases : dict of str to str
        For a corpus column, names that precede `COLUMN_ALIASES` in this database only.
    ignored_names : str
        Aliases that have another meaning in this database.
    """

    name: str
    signature: str
    aliases: dict[str, str] = field(default_factory=dict)
    ignored_names: str = ""


_OVID_ALIASES = {"date": "yr", "doi": "do", "venue": "jn, so", "keywords": "kw, mh"}
_WOS_ALIASES = {
    "authors": "af",
    "keywords": "de, id",
    "categories": "wc",
    "doi": "di",
    "identifiers": "pm, bn",
    "venue": "so",
}
DATABASES = (
    Database("Web of Science", "ut, ti", _WOS_ALIASES),
    Database("Web of Science", "pt, ti, py", _WOS_ALIASES),
    # Its Publication Date has no year, and Excel completes it with the current one.
    Database("Web of Science", "ut unique wos id", {"date": "publication year"}),
    Database("Ovid", "ui, ti", _OVID_ALIASES),
    Database("Scopus", "eid, title", ignored_names="source"),
    Database("Scopus", "source title, cited by", ignored_names="source"),
    Database("PubMed", "pmid, journal/book"),
    Database("PubMed", "entrezuid, shortdetails", {"authors": "description", "identifiers": "entrezuid"}),
    Database("Embase", "author names, title"),
    Database("OpenAlex", "display name, publication year"),
    Database("OpenAlex", "display name, doi"),
    Database("Dimensions", "publication id, pubyear"),
    Database("Lens", "lens id"),
    Database("IEEE", "document title, publication title"),
    Database("Springer", "item title, item doi"),
    Database("RefWorks", "title primary"),
    Database("Covidence", "published year, study"),
    Database("Rayyan", "key, pubmed id, journal"),
    Database("EBSCO", "plink"),
    Database("ProQuest", "storeid"),
    Database("Zotero", "key, item type"),
    Database("Publish or Perish", "cites, gsrank"),
)
# Database-specific columns of identifiers, by scheme.
_DATABASE_IDENTIFIER_SCHEMES = {"pm": "pmid", "entrezuid": "pmid", "bn": "isbn"}


def get_identifier_scheme(normalized_name: str) -> str:
    """Return the key of IDENTIFIER_ALIASES for a source column of `identifiers`."""
    schemes = {name: scheme for scheme, names in IDENTIFIER_ALIASES.items() for name in parse_names(names)}
    return (schemes | _DATABASE_IDENTIFIER_SCHEMES).get(normalized_name, "embedded")


def detect_database(normalized_header: Collection[str]) -> Database | None:
    """Return the first of `DATABASES` whose signature is in `normalized_header`, or None."""
    names = set(normalized_header)
    return next((database for database in DATABASES if names.issuperset(parse_names(database.signature))), None)
