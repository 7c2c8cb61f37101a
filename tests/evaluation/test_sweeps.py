import pytest
from synthetic_data import make_corpus, make_test_params

from taxograph import compare
from taxograph.config.schema import parse_config
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import make_splits
from taxograph.evaluation.sweeps import assign_pseudo_labels, run_distillation_sweep, run_graph_sweep, run_noise_sweep
from taxograph.feature_store import FeatureStore


@pytest.fixture(scope="module")
def labeled_corpus():
    return load_collection(make_corpus(90))


@pytest.fixture(scope="module")
def config(tiny_encoder):
    return parse_config(make_test_params(tiny_encoder) | {"split.seeds": 2})


def test_graph_sweep_removes_the_most_frequent_categories_and_matches_compare(labeled_corpus, config):
    table = run_graph_sweep(labeled_corpus, config, ["gcn"])
    assert table["model"].tolist() == ["gcn@word_doc", "gcn@co_author"] + ["gcn@co_category"] * 4
    assert table["edges"][2] > table["edges"][3] > table["edges"][5]
    expected_summary = compare(make_corpus(90), "gcn@co_author", config).summary()
    assert table["accuracy"][1] == expected_summary["gcn@co_author"]["accuracy"]


def test_label_noise_reduces_accuracy(labeled_corpus, config):
    accuracies = run_noise_sweep(labeled_corpus, config, ["svm"])["accuracy"]
    assert accuracies.iloc[0] > accuracies.iloc[-1]


def test_distillation_sweep_has_one_row_per_label_source(labeled_corpus, config):
    table = run_distillation_sweep(labeled_corpus, config, ["nb"])
    assert table["labels"].tolist() == ["true labels", "labels from gcn@co_category"]


def test_pseudo_labels_replace_only_the_training_partition(labeled_corpus):
    config = parse_config({"split.seeds": 1, "gnn.epochs": 2})
    (split,) = make_splits(labeled_corpus, config)
    pseudo_labeled_split = assign_pseudo_labels(("gcn@co_category", FeatureStore(labeled_corpus.corpus), config), split)
    is_changed = pseudo_labeled_split.labels.to_strings() != split.labels.to_strings()
    assert is_changed[split.train].any()
    assert not is_changed[~split.train].any()
