"""The first paper's sweeps: category removal, label noise, and distillation from a GCN."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from taxograph.config.schema import Config
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.schema import get_list_column
from taxograph.corpus.splits import Split, filter_evaluable_splits, make_evaluable_splits
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import FitJob, StoreTransform, run_fit_jobs
from taxograph.feature_store import FeatureStore
from taxograph.graphs.registry import find_missing_column
from taxograph.models.registry import make_model
from taxograph.utils.parallel import map_parallel

GNN_ARCHITECTURES = ("gcn", "sage", "gin", "tagcn")
PAPER_GRAPH_TYPES = ("word_doc", "co_author", "co_category")
NOISE_RATIOS = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5)
METRIC_COLUMNS = ("accuracy", "accuracy_std", "weighted_f1", "weighted_f1_std")
# These replace `METRIC_COLUMNS` on multi-label data.
MULTI_LABEL_METRIC_COLUMNS = ("micro_f1", "micro_f1_std", "macro_f1", "macro_f1_std")
# The sets of categories that the paper's Table 2 removes from the co-category graph.
PAPER_REMOVALS = [
    ["cs.CL"],
    ["cs.AI"],
    ["cs.CL", "cs.AI"],
    ["cs.IR"],
    ["cs.RO"],
    ["cs.SE"],
    ["cs.IR", "cs.RO"],
    ["cs.IR", "cs.SE"],
    ["cs.RO", "cs.SE"],
    ["cs.IR", "cs.RO", "cs.SE"],
]


@dataclass(frozen=True)
class _SweepCase:
    """One row of a sweep's table. `columns` holds the values of the swept variables."""

    model_name: str
    splits: list[Split]
    columns: dict[str, Any]
    transform_store: StoreTransform | None = None


def run_graph_sweep(
    labeled_corpus: LabeledCorpus,
    config: Config,
    architectures: Sequence[str] = GNN_ARCHITECTURES,
    removals: Sequence[list[str]] = (),
) -> pd.DataFrame:
    """Evaluate each GNN on each graph, and on the co-category graph with categories removed (Table 2).

    Parameters
    ----------
    labeled_corpus : LabeledCorpus
    config : Config
    architectures : sequence of str
        GNN architectures, such as "gcn".
    removals : sequence of list of str
        Values for `graph.remove`; by default the two most frequent categories, separately and together.

    Returns
    -------
    DataFrame
        The columns are `model`, `removed`, `edges` and `METRIC_COLUMNS`.
    """
    splits = make_evaluable_splits(labeled_corpus, config)
    corpus = labeled_corpus.corpus
    graph_variants: list[tuple[str, list[str]]] = [(graph_type, []) for graph_type in _find_graph_types(corpus)]
    graph_variants += [("co_category", categories) for categories in removals or _get_default_removals(corpus)]
    feature_store = FeatureStore(corpus, config)
    feature_store.get_baseline_features()  # computed before the store is copied, so that all copies reuse them
    cases = []
    for graph_type, removed_categories in graph_variants:
        graph_config = config.with_overrides({"graph.remove": removed_categories})
        graph = FeatureStore(corpus, graph_config).get_graph(graph_type)
        columns = {"removed": ", ".join(removed_categories), "edges": graph.edge_count}
        transform_store = partial(FeatureStore.copy_with_overrides, graphs={graph_type: graph})
        for architecture in dict.fromkeys(architectures):
            cases.append(_SweepCase(f"{architecture}@{graph_type}", splits, columns, transform_store))
    return _evaluate_cases(cases, feature_store, config, labeled_corpus)


def run_noise_sweep(labeled_corpus: LabeledCorpus, config: Config, model_names: Sequence[str] = ()) -> pd.DataFrame:
    """Evaluate models at each of the `NOISE_RATIOS` of corrupted training labels (Figure 9).

    Parameters
    ----------
    labeled_corpus : LabeledCorpus
    config : Config
    model_names : sequence of str
        By default a GCN on each of the `PAPER_GRAPH_TYPES` that the corpus supports.

    Returns
    -------
    DataFrame
        The columns are `model`, `ratio` and `METRIC_COLUMNS`.
    """
    model_names = model_names or [f"gcn@{graph_type}" for graph_type in _find_graph_types(labeled_corpus.corpus)]
    cases = []
    for ratio in NOISE_RATIOS:
        noise_config = config.with_overrides({"noise.ratio": ratio})
        splits = make_evaluable_splits(labeled_corpus, noise_config)
        cases += [_SweepCase(model_name, splits, {"ratio": ratio}) for model_name in dict.fromkeys(model_names)]
    return _evaluate_cases(cases, FeatureStore(labeled_corpus.corpus, config), config, labeled_corpus)


def run_distillation_sweep(
    labeled_corpus: LabeledCorpus, config: Config, students: Sequence[str] = ("lm",)
) -> pd.DataFrame:
    """Evaluate student models trained on the true labels, and on a teacher GCN's pseudo-labels (Figure 10).

    Parameters
    ----------
    labeled_corpus : LabeledCorpus
    config : Config
    students : sequence of str
        The names of the student models.

    Returns
    -------
    DataFrame
        The columns are `model`, `labels` (the source of the training labels) and `METRIC_COLUMNS`.
    """
    feature_store = FeatureStore(labeled_corpus.corpus, config)
    splits = make_evaluable_splits(labeled_corpus, config)
    teacher_name = "gcn@word_doc" if find_missing_column("co_category", labeled_corpus.corpus) else "gcn@co_category"
    teacher = make_model(teacher_name, config)
    teacher.precompute_features(feature_store)
    requirements = teacher.estimate_resources(feature_store)
    context = (teacher_name, feature_store, config)
    pseudo_labeled_splits = list(map_parallel(assign_pseudo_labels, context, splits, requirements))
    splits_by_source = {"true labels": splits, f"labels from {teacher_name}": pseudo_labeled_splits}
    cases = [
        _SweepCase(student_name, source_splits, {"labels": source})
        for source, source_splits in splits_by_source.items()
        for student_name in dict.fromkeys(students)
    ]
    return _evaluate_cases(cases, feature_store, config, labeled_corpus)


def assign_pseudo_labels(context: tuple[str, FeatureStore, Config], split: Split) -> Split:
    """Fit a teacher model on `split`, and return a copy whose training labels are the teacher's predictions.

    Parameters
    ----------
    context : tuple
        The teacher's model name, the feature store and the config.
    split : Split
        Contains no test labels, so none can leak into the pseudo-labels.
    """
    teacher_name, feature_store, config = context
    teacher = make_model(teacher_name, config, taxonomy=split.tree, seed=split.seed)
    teacher.fit(feature_store, split.labels, validation=split.validation)
    predicted = teacher.select_labels(teacher.compute_probabilities(feature_store.corpus))
    # With the source of a prediction, a row without an entry would be an abstention instead of "fits no class".
    labels = split.labels.replace_rows(split.train, replace(predicted, sources=split.labels.sources))
    occurring_names = itertools.compress(labels.class_names, labels.count_per_class())
    return replace(split, labels=labels.reindex_classes(occurring_names))


def _evaluate_cases(
    cases: list[_SweepCase], feature_store: FeatureStore, config: Config, labeled_corpus: LabeledCorpus
) -> pd.DataFrame:
    jobs = [
        FitJob(case.model_name, split, case.transform_store)
        for case in cases
        for split in filter_evaluable_splits(case.splits)
    ]
    predictions = iter(run_fit_jobs(jobs, feature_store, config, labeled_corpus.taxonomy))
    is_multi_label = labeled_corpus.labels.is_multi_label or config.data.task == "multi_label"
    metric_columns = MULTI_LABEL_METRIC_COLUMNS if is_multi_label else METRIC_COLUMNS
    rows = []
    for case in cases:
        case_predictions = [next(predictions) for _ in filter_evaluable_splits(case.splits)]
        summary = Results(case_predictions, case.splits, labeled_corpus.labels, labeled_corpus.taxonomy).summary()
        metrics = {name: summary[case.model_name][name] for name in metric_columns}
        rows.append({"model": case.model_name} | case.columns | metrics)
    return pd.DataFrame(rows)


def _find_graph_types(corpus: pd.DataFrame) -> list[str]:
    """Return the `PAPER_GRAPH_TYPES` for which `corpus` has the required columns."""
    return [graph_type for graph_type in PAPER_GRAPH_TYPES if not find_missing_column(graph_type, corpus)]


def _get_default_removals(corpus: pd.DataFrame) -> list[list[str]]:
    category_counts = Counter(itertools.chain.from_iterable(get_list_column(corpus, "categories")))
    top_categories = [category for category, _ in category_counts.most_common(2)]
    removals = [[category] for category in top_categories]
    if len(top_categories) == 2:
        removals.append(top_categories)
    return removals
