"""Classify documents into your own taxonomy. Each public name is imported at its first use."""

lazy from taxograph.active_learning.class_discovery import discover
lazy from taxograph.active_learning.screening_session import screen
lazy from taxograph.active_learning.screening_simulation import simulate_screening
lazy from taxograph.active_learning.session import review
lazy from taxograph.corpus.sources import load_corpus
lazy from taxograph.corpus.taxonomy import Taxonomy
lazy from taxograph.corpus.taxonomy_editing import add_class, merge_classes, remove_class, rename_class, split_class
lazy from taxograph.evaluation.audit.run import audit
lazy from taxograph.evaluation.comparison import build_graph, compare
lazy from taxograph.inference.export import export
lazy from taxograph.inference.predictor import Filer, load, train
lazy from taxograph.models.bertgcn.classifier import BertGcnClassifier
lazy from taxograph.models.classic.classifier import ClassicClassifier
lazy from taxograph.models.fusion.classifier import FusionClassifier
lazy from taxograph.models.gnn.classifier import GnnClassifier
lazy from taxograph.models.llm.classifier import LlmClassifier
lazy from taxograph.models.lm.classifier import LmClassifier
lazy from taxograph.models.registry import load_model, make_model
lazy from taxograph.utils.exceptions import InputError

__all__ = [
    "BertGcnClassifier",
    "ClassicClassifier",
    "Filer",
    "FusionClassifier",
    "GnnClassifier",
    "InputError",
    "LlmClassifier",
    "LmClassifier",
    "Taxonomy",
    "add_class",
    "audit",
    "build_graph",
    "compare",
    "discover",
    "export",
    "load",
    "load_corpus",
    "load_model",
    "make_model",
    "merge_classes",
    "remove_class",
    "rename_class",
    "review",
    "screen",
    "simulate_screening",
    "split_class",
    "train",
]


def __getattr__(name: str) -> object:
    # In a project created by an earlier release, every stage starts with `from taxograph import workspace`.
    if name == "workspace":
        raise SystemExit("Error: These stages are from an earlier Taxograph. Run `taxograph init . --upgrade`.")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
