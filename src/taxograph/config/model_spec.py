"""The names of models and graph types, and the parser of `MODEL@VARIANT`."""

from dataclasses import dataclass
from typing import Self

from taxograph.utils.exceptions import InputError

GRAPH_TYPES = ("co_author", "co_category", "word_doc", "word_doc_sim", "knn")
MODEL_FAMILIES = {
    "fusion": ("fusion",),
    "classic": ("nb", "svm", "rf", "gb", "logreg"),
    "gnn": ("gcn", "sage", "gin", "tagcn", "gat", "sgc"),
    "lm": ("lm",),
    "bertgcn": ("bertgcn", "bertgat"),
    "llm": ("llm",),
}
FAMILY_BY_ARCHITECTURE = {name: family for family, names in MODEL_FAMILIES.items() for name in names}
PROMPT_VARIANTS = ("", "hints", "examples")


def check_graph_type(graph_type: str) -> str:
    """Return `graph_type` if it is in `GRAPH_TYPES`, and raise InputError otherwise."""
    if graph_type not in GRAPH_TYPES:
        raise InputError(f"There is no graph kind {graph_type!r}. The kinds are {', '.join(GRAPH_TYPES)}.")
    return graph_type


@dataclass(frozen=True)
class ModelSpec:
    """A parsed model name such as `svm` or `gcn@co_author`.

    Attributes
    ----------
    family : str
        A key of `MODEL_FAMILIES`.
    architecture : str
        The part of the name before the `@`.
    variant : str
        The part after the `@`: a graph type, an encoder or a prompt variant. Empty if there is none.
    """

    family: str
    architecture: str
    variant: str = ""

    @property
    def name(self) -> str:
        """The name that `parse` converts to this object."""
        return f"{self.architecture}@{self.variant}" if self.variant else self.architecture

    @classmethod
    def parse(cls, name: str) -> Self:
        """Parse and validate `name`. Raises InputError for an unknown architecture or variant."""
        architecture, _, variant = str(name).partition("@")
        if architecture not in FAMILY_BY_ARCHITECTURE:
            raise InputError(f"There is no model {architecture!r}. The models are {', '.join(FAMILY_BY_ARCHITECTURE)}.")
        family = FAMILY_BY_ARCHITECTURE[architecture]
        if family == "gnn" and not variant:
            examples = f"{architecture}@word_doc or {architecture}@co_category"
            raise InputError(f"{architecture} needs a graph: write {examples}, for example.")
        if family == "gnn":
            check_graph_type(variant)
        if variant and family in ("fusion", "classic"):
            raise InputError(f"{architecture} takes nothing after an @. Write {architecture} alone.")
        if family == "llm" and variant not in PROMPT_VARIANTS:
            raise InputError(f"There is no model {name!r}. Write llm, llm@hints or llm@examples.")
        return cls(family, architecture, variant)
