"""Loading a corpus from a file, a Python object, arXiv or a built-in dataset."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from taxograph.config.schema import Config, Params, parse_config
from taxograph.config.sections import DataConfig
from taxograph.corpus.datasets import DATASETS, load_dataset
from taxograph.corpus.labels import LabeledCorpus, apply_labels
from taxograph.corpus.readers import as_corpus, read_corpus, read_corpus_chunks
from taxograph.utils.exceptions import InputError
lazy from taxograph.corpus.arxiv.fetch import fetch_papers
lazy from taxograph.corpus.arxiv.file_update import read_linked_ids
lazy from taxograph.corpus.arxiv.merge import merge_papers
lazy from taxograph.corpus.merge import merge_corpora

type Data = str | Path | pd.DataFrame | list[str]


def get_dataset_name(data: Data) -> str | None:
    """Return the built-in dataset that `data` names, or None. A file with that name takes precedence."""
    if isinstance(data, str) and data.lower() in DATASETS and not Path(data).is_file():
        return data.lower()
    return None


def load_corpus(data: Data, params: Params = None) -> pd.DataFrame:
    """Load documents as a corpus table.

    Parameters
    ----------
    data : str, Path, DataFrame or list of str
        A file or directory, the name of a built-in dataset, a table, or a list of texts.
    params : mapping or Config, optional
        Settings with the keys of params.yaml. All are validated; only `data.columns` is used.

    Returns
    -------
    DataFrame
        One row per document, in input order, with the columns of `taxograph.corpus.schema`.

    Raises
    ------
    InputError
        If `data` cannot be read, or `params` has an unknown key or an invalid value.
    """
    config = parse_config(params)
    [corpus] = iter_corpus_chunks(data, config, rows=None)
    return corpus


def iter_corpus_chunks(
    data: Data, config: Config, rows: int | None, *, optional_columns: bool = False
) -> Iterable[pd.DataFrame]:
    """Load documents as consecutive corpus tables.

    Parameters
    ----------
    data : str, Path, DataFrame or list of str
        As in `load_corpus`.
    config : Config
        `data.columns` is used.
    rows : int or None
        The chunk size, for file formats that support streaming. None gives a single chunk.
    optional_columns : bool
        Ignore the entries of `data.columns` that name a column missing from `data`.
    """
    columns = config.data.columns
    if not isinstance(data, str | Path):
        return [as_corpus(data, columns, optional=optional_columns)]
    if dataset := get_dataset_name(data):
        return [load_dataset(dataset)]
    if not Path(data).exists():
        raise InputError(f"{data} is neither a file nor a built-in dataset ({', '.join(DATASETS)}).")
    return read_corpus_chunks(data, columns, rows, optional=optional_columns)


def load_collection(data: Data, params: Params = None) -> LabeledCorpus:
    """Load documents and apply the labels sheet and the taxonomy.

    Parameters
    ----------
    data : str, Path, DataFrame or list of str
        As in `load_corpus`.
    params : mapping or Config, optional
        `data.columns`, `data.labels` and `data.taxonomy` are used.

    Returns
    -------
    LabeledCorpus
        The documents in canonical order.
    """
    config = parse_config(params)
    return apply_labels(load_corpus(data, config), config, get_dataset_name(data))


def load_source(config: Config) -> pd.DataFrame:
    """Load the corpus table that `config.data.source` names, and apply `data.additions` and `data.deduplicate`."""
    corpus = _load_primary_source(config)
    if additions_path := config.data.additions:
        if not Path(additions_path).is_file():
            raise InputError(f"{additions_path} (data.additions) does not exist. Restore it, or set that to null.")
        corpus, _ = merge_corpora(corpus, read_corpus(additions_path), additions_path, protected_row_count=len(corpus))
    if config.data.deduplicate:
        corpus, _ = merge_corpora(as_corpus([]), corpus, "data.deduplicate", deduplicate=True)
    return corpus


def _load_primary_source(config: Config) -> pd.DataFrame:
    if config.data.source == "file":
        return load_corpus(Path(config.data.path), config)
    if config.data.source == "arxiv":
        return _load_arxiv_source(config)
    return load_dataset(config.data.source)


def _load_arxiv_source(config: Config) -> pd.DataFrame:
    """Fetch papers, and merge them into the records of `data.path` unless that is empty or the default."""
    path = Path(config.data.path)
    if not config.data.path or path == Path(DataConfig.model_fields["path"].default):
        return fetch_papers(config.arxiv)
    # Read the file first, so that an error in it is reported before any request.
    records = load_corpus(path, config)
    papers = fetch_papers(config.arxiv)
    return merge_papers(records, papers, read_linked_ids(path, len(records)))
