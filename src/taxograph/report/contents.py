"""The input data of a report."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from taxograph.corpus.labels import LabeledCorpus
from taxograph.evaluation.audit.findings import Audit
from taxograph.evaluation.results import Results
from taxograph.graphs.graph import Graph


@dataclass(frozen=True)
class Contents:
    """The data that `write_report` renders. The report omits the parts whose attribute is empty or None.

    Attributes
    ----------
    collection : LabeledCorpus
    results : Results
    graphs : dict
        By graph type.
    removed : list of str
        The value of `graph.remove` with which `graphs` were built.
    audit : Audit or None
    filings : DataFrame or None
        The predictions for the unlabeled documents, with the columns id, label, confidence, label_2,
        confidence_2, label_3, confidence_3, similar_id and similar_title, and optionally labels and status.
    hidden : dict
        By graph type, a GCN's hidden activations of shape (document_count, hidden_size), in corpus order.
    noise : DataFrame or None
        The result of the noise sweep, with the columns model, ratio, accuracy and accuracy_std.
        On multi-label data, both sweeps have micro_f1 and micro_f1_std instead.
    notes : list of str
        Notices to display at the top of the page.
    teaching : DataFrame or None
        The result of the distillation sweep, with the columns model, labels (the source of the training
        labels, such as "true labels"), accuracy and accuracy_std.
    screening : dict or None
        The result of `summarize_screening`.
    """

    collection: LabeledCorpus
    results: Results
    graphs: dict[str, Graph] = field(default_factory=dict)
    removed: list[str] = field(default_factory=list)
    audit: Audit | None = None
    filings: pd.DataFrame | None = None
    hidden: dict[str, np.ndarray] = field(default_factory=dict)
    noise: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)
    teaching: pd.DataFrame | None = None
    screening: dict[str, Any] | None = None
