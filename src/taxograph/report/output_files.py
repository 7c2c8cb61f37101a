"""Writing a report's files without replacing the user's."""

import base64
from pathlib import Path

from taxograph.report.figures.figure_spec import format_creator
from taxograph.utils.owned_outputs import (
    OutputStatus,
    check_output_replaceable,
    delete_owned_output,
    get_output_status,
    move_to_backup,
    record_output,
    write_owned_output,
)

PAGE_NAME = "index.html"
FIGURE_DIRECTORY_NAME = "figures"
PAGE_SIGNATURE = b"<title>Taxograph report</title>"


def check_report_directory(directory: Path) -> None:
    """Raise InputError if `directory` has a page that is modified or is not a report."""
    if not _is_unrecorded_report(directory / PAGE_NAME):
        check_output_replaceable(directory / PAGE_NAME)


def list_figure_files(directory: Path) -> list[Path]:
    """Return the SVG files in the figure directory of the report in `directory`, including the user's."""
    return sorted(path for path in (directory / FIGURE_DIRECTORY_NAME).glob("*.svg") if path.is_file())


def write_report_files(html: str, svg_by_name: dict[str, str], directory: Path, back_up_conflicts: bool) -> Path:
    """Write the page and the figures, delete unmodified obsolete figures, and return the path of the page.

    A file that would be lost is renamed if `back_up_conflicts` is true. Otherwise it raises InputError.
    """
    page_path = directory / PAGE_NAME
    contents = {directory / FIGURE_DIRECTORY_NAME / f"{name}.svg": svg.encode() for name, svg in svg_by_name.items()}
    contents[page_path] = html.encode()
    is_unrecorded_report = _is_unrecorded_report(page_path)
    if is_unrecorded_report:
        _record_embedded_figures(directory)
    for path, content in contents.items():
        if get_output_status(path).is_replaceable or (path.is_file() and path.read_bytes() == content):
            continue
        # Without a record, it is unknown whether a report has been edited.
        if back_up_conflicts or (is_unrecorded_report and path == page_path):
            move_to_backup(path, directory)
        else:
            check_output_replaceable(path)
    for path, content in contents.items():
        with write_owned_output(path) as temporary_path:
            temporary_path.write_bytes(content)
    for path in list_figure_files(directory):
        if path not in contents:
            delete_owned_output(path)
    return page_path


def _is_unrecorded_report(page_path: Path) -> bool:
    """Return whether `page_path` is a report of an earlier release, or one whose checksum record was lost."""
    is_unrecorded = get_output_status(page_path) is OutputStatus.UNRECORDED
    return is_unrecorded and page_path.is_file() and PAGE_SIGNATURE in page_path.read_bytes()


def _record_embedded_figures(directory: Path) -> None:
    """Record each figure that has its original name and equals its copy in the page."""
    page = (directory / PAGE_NAME).read_bytes()
    for path in list_figure_files(directory):
        content = path.read_bytes()
        if format_creator(path.stem).encode() in content and b"," + base64.b64encode(content) + b'"' in page:
            record_output(path)
