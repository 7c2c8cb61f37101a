"""The built-in datasets, downloaded from their authors' repositories and verified by checksum."""

import os
from pathlib import Path

import pandas as pd
lazy import pooch

from taxograph.corpus.readers import as_corpus, read_corpus
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import get_cache_directory

SURVEYS = "llm-surveys"
BENCHMARK_FILES = {"20ng": "20ng.txt", "r8": "R8.txt", "r52": "R52.txt", "ohsumed": "ohsumed.txt", "mr": "mr.txt"}
DATASETS = (SURVEYS, *BENCHMARK_FILES)

BASE_URLS = {
    "dcgsl": "https://raw.githubusercontent.com/junzhuang-code/DCGSL/"
    "387bb04728031c7ad0349568a682e6e40c0ceb54/data/survey_data/",
    "text_gcn": "https://raw.githubusercontent.com/yao8839836/text_gcn/962223652e9bb164ac2d83cd09fc7b8845ce860b/data/",
}
SHA256_CHECKSUMS = {
    "dcgsl/survey_data1.csv": "d38e6bdb2fafa721d68b6f6307f2525ed3a5c7f205277dbf018d525d2995865c",
    "text_gcn/20ng.txt": "5ec2cc32d698f77f64abe8f9d6e2578b623d85a837d9f04b8387dfee7da83839",
    "text_gcn/R52.txt": "dd0c08ca54cb51be909f309525643fdc235efecf674a91d854306b939badd239",
    "text_gcn/R8.txt": "4ab8362c508bf7b1c591bca4e4d72ff6e9ff7a730a94cb0a5dfddf237a7cc025",
    "text_gcn/mr.txt": "184c1b3b7f9695174fcf949738a661ba9d798b0e500721d0644daab4d095e134",
    "text_gcn/ohsumed.txt": "724b8ed25eb3d99b90b86fdc4ef5e2450b386ff0ba348afe38f420cd61eccc16",
    "text_gcn/corpus/20ng.txt": "e56bbbaadc1283e4020d38dff5160381d93da04e68571b8bd0b70c47da9544b2",
    "text_gcn/corpus/R52.txt": "926453a3a242f0fe61a1a99ab1d3e4e193daf3bc926f3b61b9fc77718c137efc",
    "text_gcn/corpus/R8.txt": "c2758703ba8b3e29162e8e9f606e9a1f032c408cd9d76380f02c8ba16422cac7",
    "text_gcn/corpus/mr.txt": "2ce386f81c1ebd45fd2c0d2a41e8702e78f2dbeeb88fc8f3cff680211f303689",
    "text_gcn/corpus/ohsumed.txt": "c117cc9f36c3c121793f85955b47fba1bbb58a8eb051c638e3611544f11f5032",
}


def load_dataset(name: str) -> pd.DataFrame:
    """Return the corpus table of the built-in dataset `name`, an item of `DATASETS`."""
    if name == SURVEYS:
        return read_corpus(fetch_dataset_file("dcgsl/survey_data1.csv"))
    return _load_text_gcn_dataset(BENCHMARK_FILES[name])


def _load_text_gcn_dataset(file_name: str) -> pd.DataFrame:
    """Join a metadata file (id, split and label, tab-separated) with its text file, line by line."""
    metadata = fetch_dataset_file(f"text_gcn/{file_name}").read_text(encoding="latin-1")
    table = pd.DataFrame([line.split("\t") for line in metadata.splitlines()], columns=["id", "split", "label"])
    table["split"] = table["split"].map(lambda partition: "train" if "train" in partition else "test")
    texts = fetch_dataset_file(f"text_gcn/corpus/{file_name}").read_bytes().decode("latin-1")
    # Only LF terminates a document: some contain CR or U+0085, at which splitlines() also splits.
    table["text"] = texts.split("\n")[: len(table)]
    return as_corpus(table)


def fetch_dataset_file(relative_path: str) -> Path:
    """Return the local path of a verified dataset file.

    If the environment variable `TAXOGRAPH_MIRROR` is set, the file must be in that directory.
    Otherwise it is downloaded into the cache on first use.

    Parameters
    ----------
    relative_path : str
        A key of `SHA256_CHECKSUMS`. Its first component is a key of `BASE_URLS`.

    Raises
    ------
    InputError
        If the file is unavailable or its checksum differs.
    """
    repository, _, path_in_repository = relative_path.partition("/")
    url = BASE_URLS[repository] + path_in_repository
    checksum = SHA256_CHECKSUMS[relative_path]
    hint = f"Save {url} as {relative_path} in a directory, and set TAXOGRAPH_MIRROR to that directory."
    if mirror_directory := os.environ.get("TAXOGRAPH_MIRROR"):
        mirror_path = Path(mirror_directory).expanduser() / relative_path
        if not mirror_path.is_file():
            raise InputError(f"{mirror_path} is missing. {hint}")
        if pooch.file_hash(str(mirror_path)) != checksum:
            raise InputError(f"{mirror_path} does not have the expected SHA-256 hash. {hint}")
        return mirror_path
    cache_path = get_cache_directory("datasets") / relative_path
    try:
        return Path(pooch.retrieve(url, checksum, cache_path.name, cache_path.parent, progressbar=True))
    except (OSError, ValueError) as error:
        raise InputError(
            f"The download of {relative_path} failed or is incomplete ({type(error).__name__}). {hint}"
        ) from error
