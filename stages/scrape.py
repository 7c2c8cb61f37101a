"""Load the source into the corpus table, and write a copy in canonical order without labels."""

import common

from taxograph.config.schema import Config
from taxograph.corpus.schema import save_table, sort_by_content_hash
from taxograph.corpus.sources import load_source
from taxograph.feature_store import FeatureStore
from taxograph.pipeline.runtime import paths
from taxograph.utils.exceptions import InputError


def import_source(config: Config) -> None:
    corpus = load_source(config)
    if corpus.empty:
        raise InputError("The source contains no documents. Check data.source and data.path in params.yaml.")
    save_table(corpus, paths.SOURCE_PATH)
    save_table(FeatureStore(sort_by_content_hash(corpus), config).corpus, paths.DOCUMENTS_PATH)
    print(f"{len(corpus):,} documents")


common.run_stage(import_source)
