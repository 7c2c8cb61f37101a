"""Duplicate detection within a corpus, and merging of two corpora."""

import json
import random

import pytest

from taxograph.corpus.deduplication import index
from taxograph.corpus.deduplication.index import find_duplicate_groups
from taxograph.corpus.merge import merge_corpora
from taxograph.corpus.readers import as_corpus

TITLE = "Sleep of alpine swifts during migration over the Sahara"
TEXT = "We tracked forty swifts over two summers, and found that they sleep in short bouts while gliding at dawn."
OTHER_TEXT = "Flat keels ground less often in dry years, according to the logbooks of ninety barges on the upper Rhine."
RECORD = {"title": TITLE, "text": "", "authors": ["Ada Müller", "Al Roe"], "date": "2021"}
DOI = {"doi": "10.5555/a1"}


def make_corpus(prefix, *changes):
    return as_corpus([RECORD | {"id": f"{prefix}{number}"} | change for number, change in enumerate(changes)])


def assert_relation(first, second, is_duplicate):
    for left, right in ((first, second), (second, first)):
        merged, _ = merge_corpora(make_corpus("a", left), make_corpus("b", right), "b.csv")
        assert len(merged) == (1 if is_duplicate else 2)
    assert find_duplicate_groups(make_corpus("a", first, second)) == ([[0, 1]] if is_duplicate else [])


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {"title": f"[{TITLE.upper()}]. [German]"}),
        ({}, {"title": TITLE.replace("swifts", "<i>swífts</i>")}),
        ({}, {"title": TITLE.replace("alpine", "alpnie").replace(" of ", " fo ")}),
        ({}, {"title": f"{TITLE[:33]}..."}),
        ({}, {"title": f"{TITLE}: a tracking study"}),
        ({}, {"authors": ["MUELLER A"], "date": "2022"}),
        ({}, {"authors": [], "date": ""}),
        ({"text": TEXT}, {"text": f"{TEXT} (c) 2021 Sky Press.", "authors": ["Swift Study Group"]}),
        ({"title": f"{TITLE}. Part II"}, {"title": f"{TITLE} (part 2)"}),
        ({"title": "TNF-α in swifts"}, {"title": "TNF-alpha in swifts"}),
        (DOI, DOI | {"date": "2015", "authors": []}),
        (DOI | {"title": f"[{TITLE}]"}, DOI | {"title": "Der Schlaf der Alpensegler"}),
        ({"identifiers": ["pmid:123456"]}, {"identifiers": ["pmid:123456"], "title": "Der Schlaf der Alpensegler"}),
        ({"id": "2101.00001"}, {"doi": "10.48550/arxiv.2101.00001", "title": "An earlier title"}),
        (DOI, {"doi": "10.48550/arxiv.2101.00001"}),
    ],
)
def test_records_of_one_work_are_merged(first, second):
    assert_relation(first, second, is_duplicate=True)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"title": f"{TITLE}. Part I", "text": TEXT}, {"title": f"{TITLE}. Part II", "text": TEXT}),
        ({"title": f"{TITLE} I"}, {"title": f"{TITLE} II"}),
        ({"title": f"{TITLE}: part A", "text": TEXT}, {"title": f"{TITLE}: part B", "text": TEXT}),
        ({}, {"title": f"{TITLE}, part 2"}),
        ({"text": TEXT}, {"title": f"Erratum: {TITLE}", "text": TEXT}),
        ({}, {"title": f"{TITLE}: Correction"}),
        ({}, {"title": f"{TITLE} [Reply]"}),
        ({"title": "Treatment of chronic hepatitis B"}, {"title": "Treatment of chronic hepatitis C"}),
        ({"title": f"{TITLE} in men"}, {"title": f"{TITLE} in women"}),
        ({}, {"authors": ["Ivy Moss"]}),
        ({}, {"date": "2023"}),
        ({"text": TEXT}, {"text": OTHER_TEXT}),
        (DOI, {"doi": "10.5555/a2"}),
        (DOI | {"text": TEXT}, DOI | {"title": "Keels of river barges", "text": TEXT}),
        ({"title": "Editorial"}, {"title": "Editorial", "date": "2022"}),
        ({"title": "Editorial"}, {"title": "Editorial", "authors": ["Ivy Moss"]}),
        ({"title": ""}, {"title": ""}),
    ],
)
def test_different_works_stay_apart(first, second):
    assert_relation(first, second, is_duplicate=False)


def test_truncated_title_does_not_join_two_chapters():
    chapters = [{"title": f"{TITLE}: {name}"} for name in ("Methods", "Case studies")]
    assert find_duplicate_groups(make_corpus("a", *chapters, {"title": f"{TITLE[:40]}..."})) == []


def test_groups_do_not_depend_on_row_order():
    changes = [{}, {"text": TEXT}, {"text": OTHER_TEXT}, {"title": TITLE.upper(), "text": TEXT}, {"date": "1999"}]
    corpus = make_corpus("a", *changes)
    for seed in range(5):
        shuffled = corpus.sample(frac=1, random_state=seed)
        assert [set(shuffled["id"].iloc[group]) for group in find_duplicate_groups(shuffled)] == [{"a1", "a3"}]


def test_comparisons_per_record_are_bounded(monkeypatch):
    rng = random.Random(0)
    names = ["".join(rng.choices("bcdfghklmn", k=9)) for _ in range(1000)]
    corpus = make_corpus("a", *({"title": "Editorial", "authors": [name]} for name in [*names, names[-1]]))
    comparisons = []
    match_records = index.match_records
    monkeypatch.setattr(index, "match_records", lambda *pair: comparisons.append(pair) or match_records(*pair))
    assert find_duplicate_groups(corpus) == [[999, 1000]]
    assert len(comparisons) < 20 * len(corpus)


def test_merged_record_has_the_fullest_fields_and_every_identifier():
    brief = {"title": f"{TITLE[:40]}...", "authors": ["A. Müller"], "keywords": ["Birds"], "identifiers": ["pmid:1234"]}
    full = DOI | {"text": TEXT, "date": "2021-03-04", "keywords": ["birds", "sleep"], "label": "x"}
    corpora = (make_corpus("a", brief), make_corpus("b", full))
    [merged] = merge_corpora(*corpora, "b.csv")[0].to_dict("records")
    assert set(merged.pop("identifiers")) >= {"pmid:1234", "id:b0"}
    assert merged.items() >= (RECORD | full | {"id": "a0", "keywords": ["Birds", "sleep"]}).items()

    [protected] = merge_corpora(*corpora, "b.csv", protected_row_count=1)[0].to_dict("records")
    assert (protected["title"], protected["authors"], protected["text"]) == (brief["title"], ["A. Müller"], TEXT)


@pytest.mark.parametrize(
    "shared_fields",
    [
        {"id": "", "title": "Editorial"},
        {"id": "Roe2021", "source_record": json.dumps({"format": "bibtex", "fields": []})},
    ],
)
def test_different_works_with_one_derived_id_stay_apart(shared_fields):
    other_work = {"title": "Keels of river barges", "authors": ["Ivy Moss"]} | shared_fields
    merged, result = merge_corpora(make_corpus("", shared_fields), make_corpus("", other_work), "b.bib")
    first_id, second_id = merged["id"]
    assert result.renamed_ids == {first_id: second_id}
    assert merge_corpora(merged, make_corpus("", other_work), "b.bib")[1].added_count == 0
