"""Script that loads every worksheet of a workbook and discards it: ``python workbook_worker.py PATH``.

It does not import taxograph, so that it starts quickly. It exits with a nonzero status only if calamine crashes.
"""

import contextlib
import sys
from pathlib import Path

lazy import python_calamine


def load_worksheets(path: str) -> list[object]:
    """Return all worksheets, or none. The parent process reports a CalamineError when it reads `path` itself."""
    with Path(path).open("rb") as file, contextlib.suppress(python_calamine.CalamineError):
        workbook = python_calamine.CalamineWorkbook.from_filelike(file)
        return [workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names]
    return []


if __name__ == "__main__":
    load_worksheets(sys.argv[1])
