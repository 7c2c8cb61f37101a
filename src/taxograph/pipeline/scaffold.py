"""Creation of a Git and DVC project from the pipeline template."""

import shutil
from pathlib import Path

from taxograph.config.schema import Config
from taxograph.corpus.datasets import SURVEYS
from taxograph.corpus.labels import LabeledCorpus
from taxograph.corpus.readers import REFERENCE_READERS
from taxograph.corpus.sources import get_dataset_name, load_collection
from taxograph.corpus.table_io import TABLE_READERS
from taxograph.corpus.taxonomy import SURVEY_TAXONOMY_PATH
from taxograph.corpus.taxonomy_file import draft_taxonomy, format_taxonomy
from taxograph.pipeline.repository import init_repository, set_up_answers_directory
from taxograph.pipeline.runtime.code_digest import TEMPLATE_DIRECTORY
from taxograph.pipeline.runtime.paths import PARAMS_PATH
from taxograph.pipeline.template import SAMPLE_PATH, has_unmodified_sample, render_params, write_pipeline
from taxograph.utils.exceptions import InputError
from taxograph.utils.filesystem import write_text
from taxograph.utils.owned_outputs import RECORD_DIRECTORY_NAME

# A new project evaluates only the models that train quickly on a CPU.
DEFAULT_MODEL_LISTS = {"models.gnn": ["gcn"], "models.lm": [], "models.bertgcn": [], "models.llm": []}
PROJECT_PATHS = ("dvc.yaml", "params.yaml", "stages", "taxonomy.yaml", "labels.csv")
IGNORE_PATTERNS = (
    "# Git does not track your documents or anything derived from them.",
    *("/data/", "/outputs/", "/dvc_plots/", "/.venv/", "__pycache__/", f"{RECORD_DIRECTORY_NAME}/"),
    *(f"*{suffix}" for suffix in (*TABLE_READERS, *REFERENCE_READERS, ".pdf", ".docx", ".graphml")),
    *("!/labels.csv", "!/metrics/*.json", "!/stages/plots/*.json"),
)


def init_project(directory: Path, data: str | None, config: Config) -> LabeledCorpus | None:
    """Create a project without overwriting any file.

    Parameters
    ----------
    directory : Path
        The project directory. It is created if necessary.
    data : str or None
        A path or the name of a built-in dataset. With None, the project uses the bundled sample.
    config : Config
        Its explicitly set keys are written to params.yaml.

    Returns
    -------
    LabeledCorpus or None
        The documents and labels in `data`, or None if `data` is None.
    """
    for name in PROJECT_PATHS:
        if (directory / name).exists():
            raise InputError(f"{directory} already has {name}. Specify a new directory, or use --upgrade on a project.")
    if not shutil.which("git"):
        raise InputError("A project requires Git, which is not on the PATH. Install it.")

    overrides = DEFAULT_MODEL_LISTS | config.to_params()
    overrides["data.labels"] = _resolve_path(config.data.labels) or "labels.csv"
    overrides["data.taxonomy"] = _resolve_path(config.data.taxonomy) or "taxonomy.yaml"
    taxonomy_text = SURVEY_TAXONOMY_PATH.read_text(encoding="utf-8")
    ignore_patterns = list(IGNORE_PATTERNS)
    labeled_corpus = None
    if data is not None:
        labeled_corpus = load_collection(data, config)
        dataset_name = get_dataset_name(data)
        if dataset_name != SURVEYS:
            taxonomy_text = format_taxonomy(draft_taxonomy(labeled_corpus.labels.class_names, labeled_corpus.taxonomy))
        data_path = Path(data).resolve()
        if dataset_name:
            overrides["data.source"] = dataset_name
        elif data_path.is_relative_to(directory.resolve()):
            overrides["data.path"] = data_path.relative_to(directory.resolve()).as_posix()
            ignore_patterns.append(f"/{overrides['data.path']}")
        else:
            overrides["data.path"] = str(data_path)

    answers_paths = set_up_answers_directory(directory)
    (directory / "data").mkdir(parents=True, exist_ok=True)
    if "data.path" not in overrides and not (directory / SAMPLE_PATH).exists():
        shutil.copyfile(TEMPLATE_DIRECTORY / SAMPLE_PATH, directory / SAMPLE_PATH)
    write_text(directory / "taxonomy.yaml", taxonomy_text)
    write_text(directory / "labels.csv", "id,label\n")
    write_text(directory / PARAMS_PATH, render_params(overrides))
    write_pipeline(directory)

    tracked_paths = [*PROJECT_PATHS, *answers_paths]
    # The sample is a dependency of the scrape stage, so clones and `--temp` experiments need it.
    if has_unmodified_sample(directory):
        tracked_paths.append(SAMPLE_PATH)
    init_repository(directory, tracked_paths, ignore_patterns)
    return labeled_corpus


def _resolve_path(path: str | None) -> str | None:
    return str(Path(path).resolve()) if path else None
