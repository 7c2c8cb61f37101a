"""The inputs and outputs of an evaluation, independent of their storage."""

from dataclasses import dataclass

from taxograph.config.model_spec import GRAPH_TYPES
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.splits import Split
from taxograph.evaluation.results import Results
from taxograph.evaluation.runner import SplitPredictions
from taxograph.graphs.graph import Graph
from taxograph.graphs.registry import find_missing_column


@dataclass(frozen=True)
class EvaluationArtifacts:
    """The data from which the metrics, the audit and the report are computed.

    Attributes
    ----------
    labeled_corpus : LabeledCorpus
    splits : list of Split
    graphs : dict
        The built graphs, by graph type.
    predictions : list of SplitPredictions
        Those of the models and of the audit's control experiments.
    """

    labeled_corpus: LabeledCorpus
    splits: list[Split]
    graphs: dict[str, Graph]
    predictions: list[SplitPredictions]

    def get_results(self) -> Results:
        """Return the results of the models, without the control experiments."""
        return Results(self.predictions, self.splits, self.labeled_corpus.labels, self.labeled_corpus.taxonomy)

    def find_omitted_graphs(self) -> dict[str, str]:
        """Return the reason for each graph type that cannot be built because the corpus lacks a column."""
        reasons = {}
        for graph_type in GRAPH_TYPES:
            if column := find_missing_column(graph_type, self.labeled_corpus.corpus):
                reasons[graph_type] = f"the documents have no {column}"
        return reasons
