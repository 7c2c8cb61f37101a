"""Selection of the document views that `fusion.parts` and `fusion.graphs` require."""

from taxograph.config.sections import FusionConfig
from taxograph.corpus.schema import LIST_COLUMNS, find_nonempty_list_columns
from taxograph.feature_store import FeatureStore
from taxograph.features.views import Views, ViewTransformers

# A part that is absent from this table uses the view of the same name.
VIEW_NAMES_BY_PART = {"metadata": LIST_COLUMNS, "characters": ("characters", "title characters")}


def get_kernel_view_names(fusion_config: FusionConfig) -> set[str]:
    """Return the names of the views that `fusion.parts` adds to the kernel."""
    return {name for part in fusion_config.parts for name in VIEW_NAMES_BY_PART.get(part, [part])}


def get_graph_view_name(graph_name: str) -> str:
    """Return the name of the view from which the graph `graph_name` is built."""
    return "words" if graph_name == "text" else graph_name


def list_available_graphs(fusion_config: FusionConfig, views: Views) -> list[str]:
    """Return the distinct entries of `fusion.graphs` whose view is in `views`."""
    return [name for name in dict.fromkeys(fusion_config.graphs) if get_graph_view_name(name) in views]


def list_available_parts(feature_store: FeatureStore) -> list[str]:
    """Return the values of `fusion.parts` that yield a view for the corpus of `feature_store`."""
    view_names = list_available_views(feature_store)
    parts = ["words", "characters", "embedding", "title", "metadata"]
    return [part for part in parts if any(name in view_names for name in VIEW_NAMES_BY_PART.get(part, [part]))]


def build_views(feature_store: FeatureStore, fusion_config: FusionConfig) -> tuple[Views, ViewTransformers]:
    """Build the configured views for which the corpus has data, or read them from the store's cache.

    Parameters
    ----------
    feature_store : FeatureStore
        The corpus and its cache.
    fusion_config : FusionConfig
        `parts` and `graphs` select the views.

    Returns
    -------
    views : Views
        By view name, unit-length vectors of shape (document_count, feature_count).
    transformers : ViewTransformers
        By view name, the transformer that maps new documents into the same feature space.
    """
    required_names = get_kernel_view_names(fusion_config) | set(map(get_graph_view_name, fusion_config.graphs))
    views: Views = {}
    transformers: ViewTransformers = {}
    for name in list_available_views(feature_store):
        if name in required_names:
            view = feature_store.get_view(name)
            views[name] = view.vectors
            transformers[name] = view.transformer
    return views, transformers


def list_available_views(feature_store: FeatureStore) -> list[str]:
    """Return the names of the views for which the corpus of `feature_store` has data."""
    names = ["words", "characters", "embedding", *find_nonempty_list_columns(feature_store.corpus)]
    if (feature_store.corpus["title"] != "").any():
        names += ["title", "title characters"]
    return names
