import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom
from synthetic_data import TOPICS, make_corpus

from taxograph.config.schema import Config
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.labels import apply_labels
from taxograph.corpus.sources import load_corpus
from taxograph.corpus.splits import make_splits
from taxograph.evaluation.audit.assembly import build_audit_result
from taxograph.evaluation.audit.data_checks import MAX_ROW_ORDER_P_VALUE, _check_row_order

SEEDS = st.integers(0, 10_000)


def run_data_checks(data):
    """Return the message of each failed check, by check name."""
    corpus = load_corpus(data)
    labeled_corpus = apply_labels(corpus, Config())
    result = build_audit_result(labeled_corpus, corpus["id"], make_splits(labeled_corpus, Config()), {}, [])
    return {finding.check: finding.message for finding in result.findings}


@given(SEEDS, st.integers(24, 150))
def test_corpus_without_leakage_has_no_findings(seed, document_count):
    # `row_order` is a significance test, so its false positive rate is tested instead.
    assert set(run_data_checks(make_corpus(document_count, seed))) <= {"row_order"}


@pytest.mark.parametrize("class_sizes", [(8, 8, 8), (12, 12), (20, 4), (10, 10, 10, 10)])
def test_false_positive_rate_of_row_order_is_within_its_significance_level(class_sizes):
    labels = LabelMatrix.from_class_indices(np.repeat(range(len(class_sizes)), class_sizes), "abcd")
    rng = np.random.default_rng(0)
    trial_count = 2000
    shuffled_labels = (labels.select_rows(rng.permutation(len(labels))) for _ in range(trial_count))
    finding_count = sum(len(list(_check_row_order(shuffled))) for shuffled in shuffled_labels)
    assert finding_count <= binom.ppf(0.999, trial_count, MAX_ROW_ORDER_P_VALUE)


@given(SEEDS)
def test_most_frequent_of_many_predictive_words_is_not_reported(seed):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.repeat(list("abc"), 20))
    texts = [" ".join(f"{label}{word_index}" for word_index in rng.integers(0, 10, 20)) for label in labels]
    assert run_data_checks(pd.DataFrame({"text": texts, "label": labels})) == {}


@given(SEEDS)
def test_class_imbalance_is_not_reported_as_row_order(seed):
    labels = np.random.default_rng(seed).permutation(["common"] * 95 + ["rare"] * 5)
    assert run_data_checks(pd.DataFrame({"text": [f"text {row}" for row in range(100)], "label": labels})) == {}


def test_rows_sorted_by_label_are_reported():
    table = make_corpus().sort_values("label")
    assert "97% have the label of the previous row" in run_data_checks(table)["row_order"]  # 57 of 59 pairs
    assert set(run_data_checks(pd.concat([table[::2], table[1::2]]))) == {"row_order"}
    partial_labels = table["label"].mask(np.arange(60) % 2 == 0, "")
    assert set(run_data_checks(table.assign(label=partial_labels))) == {"row_order"}


def test_duplicates_are_reported_only_across_partitions_or_labels():
    table = make_corpus()
    duplicate = table[:1].assign(id="copy", text=table["text"][0].upper())
    assert run_data_checks(pd.concat([table, duplicate])) == {}

    messages = run_data_checks(pd.concat([table, duplicate.assign(label="ships")]))
    assert set(messages) == {"conflicting_duplicates"}
    assert "'copy' as 'ships'" in messages["conflicting_duplicates"]

    table["split"] = ["train"] * 45 + ["test"] * 15
    assert run_data_checks(table) == {}
    messages = run_data_checks(pd.concat([table, duplicate.assign(split="test")]))
    assert set(messages) == {"duplicates_across_splits"}
    assert "1 ('copy')" in messages["duplicates_across_splits"]


def test_long_text_with_a_different_title_is_a_duplicate():
    table = make_corpus(60).sample(frac=1, random_state=0)
    table = table.assign(text=(table["text"] + " ") * 10, split="train")
    duplicates = table[:15].assign(title="another", id=table["id"][:15] + "b", split="test")
    assert "validation: 15 " in run_data_checks(pd.concat([table, duplicates]))["duplicates_across_splits"]


@given(SEEDS, st.sampled_from([{"birds": "zq1"}, {"birds": "zq1", "ships": "zq2", "stars": "zq3"}]))
def test_injected_marker_token_is_reported(seed, token_by_label):
    table = make_corpus(90, seed)
    table["text"] += " " + table["label"].map(token_by_label).fillna("")
    messages = run_data_checks(table)
    assert set(messages) == {"giveaway_token"}
    assert "'zq1' marks 'birds'" in messages["giveaway_token"]


def test_single_marker_with_92_percent_recall_is_not_reported():
    table = make_corpus(150)
    class_rows = table.index[table["label"] == "birds"]
    table.loc[class_rows[:46], "text"] += " ornithology"
    assert run_data_checks(table) == {}


def test_two_imperfect_word_markers_are_not_reported():
    table = make_corpus(300).query("label != 'stars'").sample(frac=1, random_state=0)
    is_flipped = np.arange(len(table)) < 8
    markers = np.where((table["label"] == "birds") ^ is_flipped, " oil", " trade")
    assert run_data_checks(table.assign(text=table["text"] + markers)) == {}


def test_list_column_that_encodes_the_label_is_reported():
    table = make_corpus()
    table["keywords"] = [["shared", f"code {label[1]}"] for label in table["label"]]
    assert "keywords column leaks the label: 'code i' marks 'birds'" in run_data_checks(table)["giveaway_column"]


def test_class_name_among_other_list_values_is_reported():
    table = make_corpus()
    labels = table["label"].tolist()
    # A third of the documents also list a second class, so no value has the precision of a marker.
    table["categories"] = [labels[row : row + (2 if row < 20 else 1)] for row in range(60)]
    assert "100% of the documents contain the name of their class" in run_data_checks(table)["giveaway_column"]


def test_subclass_codes_are_reported():
    table = make_corpus(90).sample(frac=1, random_state=0)
    codes = [[f"S{list(TOPICS).index(label)}.{row % 3}"] for row, label in enumerate(table["label"])]
    messages = run_data_checks(table.assign(categories=codes))
    assert "100% of the documents contain a value" in messages["giveaway_column"]


def test_label_in_the_id_is_not_reported_because_ids_are_not_features():
    table = make_corpus()
    assert run_data_checks(table.assign(id=table["label"] + "/" + table["id"])) == {}


def test_small_class_is_reported():
    table = make_corpus()
    table.loc[[3, 30], "label"] = "rare"
    assert "'rare' (2)" in run_data_checks(table)["small_classes"]


def test_class_without_test_documents_is_reported():
    table = make_corpus()
    table["split"] = np.where((table.index >= 45) & (table["label"] != "stars"), "test", "train")
    assert "document: 'stars'." in run_data_checks(table)["one_sided_classes"]


@pytest.mark.parametrize("label", ["", "only"])
def test_corpus_with_fewer_than_two_classes_has_no_findings(label):
    assert run_data_checks(make_corpus().assign(label=label)) == {}


def test_llm_surveys_dataset_is_sorted_by_label_and_has_small_classes(real_data):
    assert set(run_data_checks("llm-surveys")) == {"row_order", "small_classes"}
