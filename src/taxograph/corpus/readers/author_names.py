"""Splitting of author lists and normalization of author names."""

import re

from taxograph.corpus.formats.cells import normalize_text

# Entries of an author list that are not names.
AUTHOR_PLACEHOLDERS = {"others", "et al", "et al.", "Anonymous", "[Anonymous]", "Anon.", "NA NA", "...", "\u2026"}

_NAME_SUFFIX_PATTERN = re.compile(r"(Jr|Sr|Inc|Ltd)\.?|II|III|IV")
_NAME_PARTICLE_PATTERN = re.compile(r"(van|von|de|del|della|der|den|di|da|dos|du|la|le|ten|ter) ")
_INITIALS_PATTERN = re.compile(r"(\w\.[ -]?)*\w\.?|\w\w")
_INITIALS_LAST_PATTERN = re.compile(r"[^,]*[^\W\d_A-Z] [A-Z]{1,4}( (Jr|Sr|\d\w\w))?")  # "King AB", as in PubMed
_TRAILING_OMISSION_PATTERN = re.compile(r",? ?(\u2026|\.\.\.|\bet al\.?)$")
_NULL_PART_PATTERN = re.compile(r"^(null ?)+(?![\w-])|( null)+$")
_DELIMITER_PATTERN = re.compile(r"(,? (?:and|&) |, )")
# A lowercase letter before a capitalized word, except after a prefix such as "Mc".
_CONCATENATION_PATTERN = re.compile(
    r"(?<!\bMc)(?<!\bMac)(?<!\b[DL][aeiu])(?<!\bVan)(?<!\bFitz)(?<=[^\W\d_])(?=[^\W\d_a-z])"
)
_ORGANIZATION_PATTERN = re.compile(
    r"\b(Academ(y|ies)|Administration|Agency|Alliance|Association|Authority|Bureau|Cent(er|re)s?|Collaborat\w+|College|"
    r"Commission|Committee|Consortium|Corporation|Council|Department|Federation|Foundation|Group|Institutes?|"
    r"Institution|Investigators|Laboratory|Ministry|Network|Office|Organi[sz]ation|Panel|Program(me)?|Services?|"
    r"Society|Task Force|Team|University)\b"
)
# Words that "and" or a comma joins within the name of an organization.
_SUBJECT_PATTERN = re.compile(
    r"Aeronautics|Affairs|Aging|Agricultur\w+|Allergy|Arts|Atmospheric|Blood|Care|Children|Clinical|Co-?operation|"
    r"Commerce|Control|Cultur\w+|Development|Diabetes|Digestive|Diseases?|Drugs?|Economic\w*|Education\w*|Energy|"
    r"Engineering|Environment\w*|Evaluation|Famil\w+|Fish|Fisheries|Food|Forestry|Gynecologists|Health\w*|Heart|Human|"
    r"Industry|Infectious|Innovation|Kidney|Lung|Medic\w+|Nutrition|Obstetricians|Oceanic|Policy|Prevention|Quality|"
    r"Research|Rural|Safety|Scien\w+|Security|Social|Space|Standards|Stroke|Technology|Trade|Welfare|Wildlife"
)
_PROTECTED_CHARACTERS = str.maketrans(", ", "\x1e\x1f")  # whitespace, so they cannot occur in normalized text
_RESTORED_CHARACTERS = str.maketrans("\x1e\x1f", ", ")
_SCOPUS_ID_PATTERN = re.compile(r"\(\d{6,}\)")


def split_authors(text: str) -> list[str]:
    """Split `text`, whose whitespace is normalized, into names at "and", "&" and commas between authors."""
    if is_initials_last_list(text):
        return _split_components(text.removesuffix("."))
    if not _ORGANIZATION_PATTERN.search(text):
        return _split_names(text)
    return [name.translate(_RESTORED_CHARACTERS) for name in _split_names(_escape_organization_delimiters(text))]


def is_initials_last_list(text: str) -> bool:
    """Return whether `text` has the form "King AB, Roe AC.", in which the final period belongs to no name."""
    if not text[-2:].rstrip(".")[-1:].isalnum() or not _INITIALS_LAST_PATTERN.match(text):
        return False
    names = _split_components(text.removesuffix("."))
    is_single_initial = len(names) == 1 and text[-3:-2] == " "  # "King A." is also how other databases write a name
    return not is_single_initial and all(map(_INITIALS_LAST_PATTERN.fullmatch, names))


def insert_name_delimiters(text: str) -> str:
    """Insert the delimiters that Springer omits: "Ada KingAl Roe" becomes "Ada King;Al Roe"."""

    def make_delimiter(match: re.Match[str]) -> str:
        return ";" if text[match.start() - 1].islower() and text[match.start()].isupper() else ""

    return text if ";" in text else _CONCATENATION_PATTERN.sub(make_delimiter, text)


def _is_organization(text: str) -> bool:
    """Return whether `text` names an organization. A single word, as in "Council, Ada", is a family name."""
    if not _ORGANIZATION_PATTERN.search(text):
        return False
    return any(" " in part and _ORGANIZATION_PATTERN.search(part) for part in _split_components(text))


def _escape_organization_delimiters(text: str) -> str:
    """Replace the characters of each delimiter that is within the name of an organization."""
    tokens = _DELIMITER_PATTERN.split(text)
    parts = tokens[::2]
    delimiters = tokens[1::2]
    is_member = [bool(_ORGANIZATION_PATTERN.search(part)) for part in parts]
    for index in reversed(range(len(delimiters))):  # "Food and Drug Administration"
        ends_with_subject = _SUBJECT_PATTERN.fullmatch(parts[index].rpartition(" ")[2])
        begins_with_subject = _SUBJECT_PATTERN.fullmatch(parts[index + 1].partition(" ")[0])
        if is_member[index + 1] and ends_with_subject and (begins_with_subject or not is_member[index]):
            is_member[index] = True
            delimiters[index] = delimiters[index].translate(_PROTECTED_CHARACTERS)
    for index in range(len(delimiters)):  # "Centers for Disease Control and Prevention"
        begins_with_subject = _SUBJECT_PATTERN.fullmatch(parts[index + 1].partition(" ")[0])
        if is_member[index] and begins_with_subject and not is_member[index + 1]:
            is_member[index + 1] = True
            delimiters[index] = delimiters[index].translate(_PROTECTED_CHARACTERS)
    return "".join(part + delimiter for part, delimiter in zip(parts, [*delimiters, ""], strict=True))


def _split_names(text: str) -> list[str]:
    segments = re.split(r",? (?:and|&) ", text)
    if len(segments) > 1:
        if all(segment.count(",") == 1 for segment in segments):  # "King, Ada and Roe, Al"
            return segments
        leading_name = segments[0].partition(",")[0]
        if "," not in segments[-1] and " " in leading_name:  # "Al Roe, Plato and Ada King"
            segments = [", ".join(segments)]
    return [name for segment in segments for name in _split_at_commas(segment)]


def normalize_author_name(name: str) -> str:
    """Convert "Family, Given" to "Given Family", move suffixes such as "Jr." to the end, and remove Scopus ids.

    Case is preserved, because the published co-author edge counts depend on it.
    """
    if name.endswith(("\u2026", "...", "al", "al.")):
        name = _TRAILING_OMISSION_PATTERN.sub("", name)
    if "null" in name:
        name = _NULL_PART_PATTERN.sub("", name).strip()
    if "," not in name and "(" not in name:
        return name
    if _is_organization(name):
        return name.strip(", ")  # EndNote marks an organization with a trailing comma
    components = _split_components(_SCOPUS_ID_PATTERN.sub("", name))
    suffixes = [component for component in components if _NAME_SUFFIX_PATTERN.fullmatch(component)]
    components = [component for component in components if component not in suffixes]
    if len(components) == 2:
        components.reverse()
    return normalize_text(" ".join([*components, *suffixes]))


def _split_components(text: str) -> list[str]:
    return [component for component in map(str.strip, text.split(",")) if component]


def _split_at_commas(text: str) -> list[str]:
    """Split at commas between authors ("Ada King, Alan Turing") but not within a name ("King, Ada")."""
    names: list[str] = []
    for component in _split_components(text):
        if names and _is_name_continuation(names[-1], component):
            names[-1] += f", {component}"
        else:
            names.append(component)
    if len(names) == 2 and _is_inverted_name(*names):
        return [text]
    return names


def _is_name_continuation(name: str, component: str) -> bool:
    """Return whether `component` is the suffix or the initials of the preceding `name`."""
    return bool(_NAME_SUFFIX_PATTERN.fullmatch(component)) or (_is_initials(component) and "," not in name)


def _is_inverted_name(family_name: str, given_name: str) -> bool:
    """Return whether "`family_name`, `given_name`" is a single author."""
    if _is_initials(family_name.split()[-1]):  # "King A., Turing A."
        return False
    if family_name in AUTHOR_PLACEHOLDERS or given_name in AUTHOR_PLACEHOLDERS:
        return False
    if _is_organization(family_name) or _is_organization(given_name):
        return False
    return (
        " " not in family_name
        or " " not in given_name
        or _is_initials(given_name.split()[-1])
        or bool(_NAME_PARTICLE_PATTERN.match(family_name))
    )


def _is_initials(text: str) -> bool:
    return text.isupper() and bool(_INITIALS_PATTERN.fullmatch(text))
