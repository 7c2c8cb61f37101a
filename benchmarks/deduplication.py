"""Precision, recall and scaling of duplicate detection without identifiers.

    python benchmarks/deduplication.py accuracy DIRECTORY [--reviews tuning] [--without-metadata] [--errors]
    python benchmarks/deduplication.py scaling DIRECTORY [--sizes 20000 200000]

DIRECTORY has one Parquet file of titles and abstracts per systematic review. The reviews have neither authors nor
years, so both are generated. Each review is split into two databases that overlap, and the second is perturbed.
"""

import argparse
import random
import re
import string
import time
import unicodedata
from collections import Counter
from pathlib import Path

import pandas as pd

from taxograph.corpus.merge import merge_corpora

TUNING_REVIEWS = ("Appenzeller-Herzog_2020", "Kitchenham_2010", "Nagtegaal_2019")
COPIED_FRACTION = 0.5
HARD_NEGATIVE_FRACTION = 0.06
SYLLABLES = "an ber cho dal ez fer gö han is jo kov li mü nes ol pé qui ros sen ta ul vi wang xu ya zh".split()  # noqa: SIM905
GIVEN_NAMES = "Ada Ana Chen David Émile Ivy John José Li Maria Mohammed Olga Peter Sara Wei Yuki".split()  # noqa: SIM905
AUTHOR_FORMATS = ("{given} {family}", "{family} {given[0]}", "{given[0]}. {family}", "{family} {given[0]}.")


def make_names(rng):
    """Sample the given and family names of one to six authors."""
    family_names = ["".join(rng.choices(SYLLABLES, k=rng.randint(1, 3))).title() for _ in range(rng.randint(1, 6))]
    return [(rng.choice(GIVEN_NAMES), family_name) for family_name in family_names]


def remove_accents(text):
    return "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))


def insert_typo(text, rng):
    """Delete, insert, replace or transpose one letter, at a uniformly sampled index."""
    letter_indices = [index for index, char in enumerate(text[:-1]) if char.isalpha()]
    if not letter_indices:
        return text
    index = rng.choice(letter_indices)
    current, following = text[index : index + 2]
    letter = rng.choice(string.ascii_lowercase)
    replacement = rng.choice([following, letter + current + following, letter + following, following + current])
    return text[:index] + replacement + text[index + 2 :]


def insert_markup(text, rng):
    words = text.split(" ")
    index = rng.randrange(len(words))
    words[index] = rng.choice(["<i>{}</i>", "<sup>{}</sup>", "{{{}}}", "&quot;{}&quot;"]).format(words[index])
    return " ".join(words)


def truncate_title(title, rng):
    """Drop the subtitle, or cut the title after 50 to 100 characters, with or without an ellipsis."""
    main_title = title.partition(": ")[0]
    if len(main_title) >= 30 and main_title != title and rng.random() < 0.3:
        return main_title
    length = rng.randint(50, 100)
    return title if len(title) <= length else title[:length] + rng.choice(["...", " …", ""])


def replace_punctuation(text, rng):
    return rng.choice([text.rstrip(".") + ".", re.sub(r"[^\w\s]", " ", text), text.replace(":", " -"), f"[{text}]"])


# Each is applied independently with its probability, so that a copy can have all of them.
TITLE_PERTURBATIONS = (
    (0.10, insert_typo),
    (0.10, truncate_title),
    (0.10, insert_markup),
    (0.40, replace_punctuation),
    (0.30, lambda text, rng: rng.choice([text.upper(), text.lower(), text.title()])),
    (0.50, lambda text, _: remove_accents(text)),
)
TEXT_PERTURBATIONS = (
    (0.10, insert_typo),
    (0.10, insert_markup),
    (0.20, lambda text, _: f"{text} (c) 2016 The Publisher. All rights reserved."),
    (0.10, lambda text, _: text[:250]),
    (0.25, lambda *_: ""),
)


def apply_perturbations(text, perturbations, rng):
    for probability, perturb in perturbations:
        if text and rng.random() < probability:
            text = perturb(text, rng)
    return text


def make_record(work, rng, is_perturbed):
    """Return a corpus row for `work`, as the first database (unperturbed) or the second one exports it."""
    title, text, names, year = work["title"], work["text"], work["names"], work["year"]
    author_format = rng.choice(AUTHOR_FORMATS) if is_perturbed else AUTHOR_FORMATS[0]
    authors = [author_format.format(given=given, family=family) for given, family in names]
    if is_perturbed:
        title = apply_perturbations(title, TITLE_PERTURBATIONS, rng)
        text = apply_perturbations(text, TEXT_PERTURBATIONS, rng)
        authors = [remove_accents(name) for name in authors] if rng.random() < 0.5 else authors
        authors = [name.upper() for name in authors] if rng.random() < 0.1 else authors
        authors = authors[: rng.choices([None, 3, 1, 0], [80, 10, 5, 5])[0]]
        year += rng.choices([0, 1, -1], [80, 10, 10])[0]
    prefix = "second" if is_perturbed else "first"
    return {
        "id": f"{prefix}-{work['key']}",
        "title": title,
        "text": text,
        "label": "",
        "authors": authors,
        "date": str(year),
    }


def make_related_works(work, other_text, rng):
    """Return two different works with the same authors and year and nearly the same title."""
    title = work["title"].rstrip(".")
    kind = rng.choice(["part", "erratum", "chapter"])
    if kind == "part":
        template = rng.choice(["{}. Part {}", "{}: part {}", "{} ({})"])
        titles = [template.format(title, number) for number in rng.choice([("I", "II"), ("1", "2"), ("II", "III")])]
    elif kind == "chapter":
        titles = [f"{title}: {chapter}" for chapter in rng.sample(["Introduction", "Methods", "Case studies"], 2)]
    else:
        template = rng.choice(
            ["Erratum: {}", "Correction to: {}", "Corrigendum to “{}”", "{}: Erratum", "Reply to: {}"]
        )
        titles = [title, template.format(title)]
    second_text = "" if kind == "erratum" else other_text
    return [
        work | {"title": titles[0]},
        work | {"key": f"{work['key']}{kind}", "title": titles[1], "text": second_text},
    ]


def make_databases(review, rng):
    """Return the two corpus tables. Records of one work have the same id after the hyphen."""
    first_records, second_records = [], []
    texts = review["text"].tolist()
    for key, title in enumerate(review["title"].tolist()):
        work = {
            "key": key,
            "title": title,
            "text": texts[key],
            "names": make_names(rng),
            "year": rng.randint(2005, 2020),
        }
        works = make_related_works(work, texts[key - 1], rng) if rng.random() < HARD_NEGATIVE_FRACTION else [work]
        for work in works:
            is_copied = rng.random() < COPIED_FRACTION
            is_in_first = rng.random() < 0.5
            if is_copied or is_in_first:
                first_records.append(make_record(work, rng, is_perturbed=False))
            if is_copied or not is_in_first:
                second_records.append(make_record(work, rng, is_perturbed=True))
    rng.shuffle(second_records)
    return pd.DataFrame(first_records), pd.DataFrame(second_records)


def read_review(path):
    """Read the records that have a title. Of those with equal titles, one is kept: their true relation is unknown."""
    review = pd.read_parquet(path)
    title_keys = review["title"].str.casefold().str.replace(r"[\W_]", "", regex=True)
    return review[(title_keys != "") & ~title_keys.duplicated()]


def get_work_key(document_id):
    return document_id.partition("-")[2]


def print_errors(first, second, merged_pairs, true_pairs):
    records = pd.concat([first, second]).set_index("id")
    for name, pairs in (("false", merged_pairs - true_pairs), ("missed", true_pairs - merged_pairs)):
        for pair in sorted(pairs):
            for document_id in pair:
                record = records.loc[document_id]
                print(name, document_id, record["title"], record.get("authors", [])[:1], len(record["text"]), sep=" | ")


def measure_accuracy(arguments):
    totals = Counter()
    for path in sorted(arguments.directory.glob("*.parquet")):
        if (path.stem in TUNING_REVIEWS) != (arguments.reviews == "tuning"):
            continue
        first, second = make_databases(read_review(path), random.Random(path.stem))
        if arguments.without_metadata:
            first, second = (table.drop(columns=["authors", "date"]) for table in (first, second))
        _, result = merge_corpora(first, second, path.name)
        merged_pairs = {(record.retained_id, record.merged_id) for record in result.merged_records}
        shared_keys = set(map(get_work_key, first["id"])) & set(map(get_work_key, second["id"]))
        true_pairs = {(f"first-{key}", f"second-{key}") for key in shared_keys}
        counts = Counter(true=len(true_pairs), merged=len(merged_pairs), correct=len(true_pairs & merged_pairs))
        if arguments.errors:
            print_errors(first, second, merged_pairs, true_pairs)
        print(format_scores(path.stem, counts))
        totals += counts
    print(format_scores("all", totals))


def format_scores(name, counts):
    return (
        f"{name:25} {counts['true']:6,} duplicates, {counts['merged'] - counts['correct']:3} false merges, "
        f"precision {counts['correct'] / counts['merged']:.2%}, recall {counts['correct'] / counts['true']:.2%}"
    )


def sample_review(reviews, work_count, rng):
    """Sample distinct works. A title joins halves of two real titles, so that common prefixes are as in real data."""
    split_titles = [title.split() for title in reviews["title"].tolist()]
    titles = []
    for _ in range(work_count):
        first_words, second_words = rng.sample(split_titles, 2)
        titles.append(" ".join(first_words[: len(first_words) // 2] + second_words[len(second_words) // 2 :]))
    return pd.DataFrame({"title": titles, "text": rng.choices(reviews["text"].tolist(), k=work_count)})


def measure_scaling(arguments):
    reviews = pd.concat(map(read_review, sorted(arguments.directory.glob("*.parquet"))))
    for size in arguments.sizes:
        rng = random.Random(size)
        work_count = round(size / (1 + COPIED_FRACTION) / (1 + HARD_NEGATIVE_FRACTION))
        first, second = make_databases(sample_review(reviews, work_count, rng), rng)
        inputs = {
            "sampled titles": (first, second),
            'every title "Editorial"': (
                first.assign(title="Editorial", text=""),
                second.assign(title="Editorial", text=""),
            ),
        }
        for name, tables in inputs.items():
            start_time = time.process_time()
            merge_corpora(*tables, name)
            cpu_seconds = time.process_time() - start_time
            record_count = len(first) + len(second)
            microseconds = 1e6 * cpu_seconds / record_count
            print(f"{name:25} {record_count:8,} records {cpu_seconds:6.1f} s {microseconds:5.0f} µs each")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["accuracy", "scaling"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--reviews", choices=["tuning", "test"], default="test")
    parser.add_argument("--without-metadata", action="store_true", help="Remove the authors and years.")
    parser.add_argument("--errors", action="store_true", help="Print each false merge and each missed duplicate.")
    parser.add_argument("--sizes", type=int, nargs="+", default=[20_000, 200_000])
    arguments = parser.parse_args()
    {"accuracy": measure_accuracy, "scaling": measure_scaling}[arguments.measure](arguments)


if __name__ == "__main__":
    main()
