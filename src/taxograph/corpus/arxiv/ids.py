"""Reading a file of arXiv ids."""

from pathlib import Path

from taxograph.utils.arxiv_ids import validate_arxiv_id
from taxograph.utils.exceptions import InputError

MAX_LINE_LENGTH = 200  # bounds the text that an error message quotes


def read_ids(path: str | Path) -> list[str]:
    """Read arXiv ids from a text file.

    Parameters
    ----------
    path : str or Path
        A file with one arXiv id or URL per line. Blank lines and `#` comments are skipped.

    Returns
    -------
    list of str
        The ids without versions, in file order.

    Raises
    ------
    InputError
        If a line is not an arXiv id, or the file contains no ids.
    """
    lines = Path(path).read_text(encoding="utf-8-sig", errors="replace").splitlines()
    arxiv_ids = []
    for line_number, line in enumerate(lines, start=1):
        raw_id = line.partition("#")[0].strip()
        if not raw_id:
            continue
        try:
            arxiv_ids.append(validate_arxiv_id(raw_id[:MAX_LINE_LENGTH]))
        except ValueError as error:
            raise InputError(f"{path}, line {line_number}: {error}.") from None
    if not arxiv_ids:
        raise InputError(f"{path} contains no ids. Write one arXiv id or URL per line.")
    return arxiv_ids
