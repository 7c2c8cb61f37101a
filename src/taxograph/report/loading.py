"""Building a report's contents from evaluation artifacts or from a data source."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from taxograph.config.model_spec import ModelSpec
from taxograph.config.schema import Config
from taxograph.corpus.labels import LabeledCorpus, apply_labels
from taxograph.corpus.sources import Data, get_dataset_name, load_corpus
from taxograph.corpus.splits import Split, filter_evaluable_splits, make_splits
from taxograph.evaluation.artifacts import EvaluationArtifacts
from taxograph.evaluation.audit.assembly import build_audit_result
from taxograph.evaluation.audit.controls import run_controls
from taxograph.evaluation.runner import FitJob, check_request_count, run_models
from taxograph.feature_store import FeatureStore
from taxograph.graphs.edge_list import EDGE_LIST, read_edge_list
from taxograph.graphs.registry import find_missing_column
from taxograph.report.contents import Contents
lazy from taxograph.active_learning.screening_summary import summarize_screening
lazy from taxograph.evaluation.sweeps import run_distillation_sweep, run_noise_sweep
lazy from taxograph.inference.predictor import Filer


def build_contents(artifacts: EvaluationArtifacts, file_order_ids: Iterable[str], config: Config) -> Contents:
    """Build a report's contents from existing predictions, without fitting a model.

    Parameters
    ----------
    artifacts : EvaluationArtifacts
    file_order_ids : iterable of str
        The document ids in the order of the input file.
    config : Config

    Returns
    -------
    Contents
        Without predictions for unlabeled documents, and without sweeps.
    """
    labeled_corpus = artifacts.labeled_corpus
    hidden_by_graph_type = {
        ModelSpec.parse(split_predictions.model_name).variant: split_predictions.hidden
        for split_predictions in artifacts.predictions
        if split_predictions.hidden is not None
    }
    notes = [
        f"The {graph_type} graph is omitted, because {reason}."
        for graph_type, reason in artifacts.find_omitted_graphs().items()
    ]
    return Contents(
        labeled_corpus,
        artifacts.get_results(),
        graphs=artifacts.graphs,
        removed=config.graph.remove,
        audit=build_audit_result(
            labeled_corpus, file_order_ids, artifacts.splits, artifacts.graphs, artifacts.predictions
        ),
        hidden=hidden_by_graph_type,
        notes=notes,
    )


def build_contents_from_data(
    data: Data, model_names: Sequence[str], config: Config, edges: str | Path | None = None
) -> Contents:
    """Evaluate models, audit the graphs in `audit.controls`, and classify the unlabeled documents.

    Parameters
    ----------
    data : path, dataset name or DataFrame
    model_names : sequence of str
        The models to evaluate, in addition to a GCN on each audited graph. The first one classifies
        the unlabeled documents.
    config : Config
    edges : path, optional
        A CSV edge list to audit.

    Returns
    -------
    Contents
    """
    model_specs = [ModelSpec.parse(model_name) for model_name in model_names]
    corpus = load_corpus(data, config)
    labeled_corpus = apply_labels(corpus, config, get_dataset_name(data))
    custom_graphs = {} if edges is None else {EDGE_LIST: read_edge_list(edges, corpus, data)}
    feature_store = FeatureStore(labeled_corpus.corpus, config).copy_with_overrides(custom_graphs)
    splits = make_splits(labeled_corpus, config)
    audited_types = [
        graph_type for graph_type in dict.fromkeys(config.audit.controls) if not find_missing_column(graph_type, corpus)
    ]
    evaluated_names = dict.fromkeys([*model_names, *(f"gcn@{graph_type}" for graph_type in audited_types)])

    jobs = [FitJob(model_name, split) for model_name in evaluated_names for split in filter_evaluable_splits(splits)]
    jobs.append(FitJob(model_names[0], _make_prediction_split(labeled_corpus)))
    check_request_count(jobs, feature_store, config, labeled_corpus.taxonomy)
    predictions = run_models(evaluated_names, feature_store, splits, config, labeled_corpus.taxonomy, keep_hidden=True)
    controlled_types = [*audited_types, *custom_graphs]
    predictions += run_controls(feature_store, controlled_types, splits, config, with_graph=custom_graphs)

    gnn_graph_types = [spec.variant for spec in model_specs if spec.family == "gnn"]
    graph_types = [*audited_types, *gnn_graph_types, *custom_graphs]
    graphs = {graph_type: feature_store.get_graph(graph_type) for graph_type in graph_types}
    contents = build_contents(EvaluationArtifacts(labeled_corpus, splits, graphs, predictions), corpus["id"], config)
    if config.data.task == "screening":
        contents = replace(contents, screening=summarize_screening(corpus, config))
    if not graphs:
        contents.notes.append("No graph was built. To build one from the texts, add --model gcn@word_doc.")
    unlabeled_corpus = labeled_corpus.corpus[~labeled_corpus.labels.is_labeled]
    if unlabeled_corpus.empty:
        return contents
    predictor = Filer.fit(labeled_corpus, model_names[0], config, feature_store)
    return replace(contents, filings=predictor.predict_corpus(unlabeled_corpus))


def add_sweeps(contents: Contents, config: Config, noise: bool, students: Sequence[str]) -> Contents:
    """Run the requested sweeps, and return a copy of `contents` with their results.

    Parameters
    ----------
    contents : Contents
    config : Config
    noise : bool
        Whether to run the noise sweep.
    students : sequence of str
        The student models of the distillation sweep, which is skipped if there are none.
    """
    return replace(
        contents,
        noise=run_noise_sweep(contents.collection, config) if noise else None,
        teaching=run_distillation_sweep(contents.collection, config, students) if students else None,
    )


def _make_prediction_split(labeled_corpus: LabeledCorpus) -> Split:
    """Return the split of the final fit: labeled documents are in train, and unlabeled documents are in test."""
    labels = labeled_corpus.labels
    validation = np.zeros_like(labels.is_labeled)
    return Split(seed=0, train=labels.is_labeled, validation=validation, test=~labels.is_labeled, labels=labels)
