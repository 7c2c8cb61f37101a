"""Extraction of the text of PDF, Word and HTML documents."""

import warnings
import zipfile
from pathlib import Path

lazy import bs4

from taxograph.corpus import limits
from taxograph.corpus.formats.archives import ZIP_ERRORS
from taxograph.corpus.formats.text_io import read_text
from taxograph.corpus.formats.worker_process import run_worker
from taxograph.corpus.formats.xml_io import get_local_name, iter_xml_elements
from taxograph.utils.exceptions import InputError

_WORD_BODY_MEMBER = "word/document.xml"
_WORD_SEPARATORS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_HTML_BOILERPLATE_TAGS = ["script", "style", "template", "noscript", "nav"]
_HTML_BLOCK_TAGS = {
    *("p", "div", "br", "li", "dt", "dd", "tr", "td", "th", "pre", "blockquote", "section", "article"),
    *("title", "header", "footer", "h1", "h2", "h3", "h4", "h5", "h6"),
}


def read_pdf_text(path: Path) -> str:
    """Return the text layer of a PDF.

    PDFium decompresses streams without a limit, so it runs in a subprocess that is killed when it exceeds
    `limits.MAX_PDF_MEMORY_BYTES` or `limits.MAX_PDF_SECONDS`.
    """
    process = run_worker(
        "pdf_worker.py",
        path,
        str(limits.MAX_CHARACTERS),
        max_memory_bytes=limits.MAX_PDF_MEMORY_BYTES,
        timeout_seconds=limits.MAX_PDF_SECONDS,
    )
    if process.returncode != 0:
        error_lines = process.stderr.decode(errors="replace").strip().splitlines()
        cause = error_lines[-1] if error_lines else "PDFium crashed or ran out of memory"
        raise InputError(f"{path} cannot be read as PDF ({cause.rstrip('.')}).")
    if not process.stdout.strip():
        raise InputError(f"{path} is a scanned PDF with no text layer. Run OCR on it.")
    return process.stdout.decode()


def read_word_text(path: Path) -> str:
    """Return the paragraphs of a .docx file, including those in tables, one per line."""
    paragraphs = []
    try:
        with zipfile.ZipFile(path) as archive:
            member = archive.getinfo(_WORD_BODY_MEMBER)
            if member.file_size > limits.MAX_WORD_XML_BYTES:
                raise limits.make_decompression_error(path, member.file_size)
            with archive.open(member) as file:
                for paragraph in iter_xml_elements(file, path, "p"):
                    runs = ((get_local_name(element), element.text or "") for element in paragraph.iter())
                    parts = (text if name == "t" else _WORD_SEPARATORS.get(name, "") for name, text in runs)
                    paragraphs.append("".join(parts))
    except (*ZIP_ERRORS, KeyError) as error:
        raise InputError(f"{path} cannot be read as a Word document ({error}). Save it again as .docx.") from None
    return "\n".join(paragraphs)


def read_html_text(path: Path) -> str:
    """Return the title and the visible text of an HTML page, one block per line."""
    markup = read_text(path)
    if markup.count("<") > limits.MAX_HTML_TAGS:
        raise limits.LimitError(f"{path} has more than {limits.MAX_HTML_TAGS:,} HTML tags. Split or remove it.")
    try:
        with warnings.catch_warnings(action="ignore", category=bs4.UnusualUsageWarning):
            page = bs4.BeautifulSoup(markup, "html.parser")
    except bs4.ParserRejectedMarkup:
        raise InputError(f"{path} cannot be read as HTML. Save it again.") from None
    for element in page.find_all(_HTML_BOILERPLATE_TAGS):
        element.extract()
    parts = []
    for node in page.descendants:
        tag_names = (getattr(node, "name", None), getattr(node.previous_sibling, "name", None))
        if any(name in _HTML_BLOCK_TAGS for name in tag_names):
            parts.append("\n")
        if type(node) is bs4.NavigableString:  # its subclasses are comments and declarations
            parts.append(node.replace("\n", " "))
    lines = (" ".join(line.split()) for line in "".join(parts).split("\n"))
    return "\n".join(filter(None, lines))


DOCUMENT_READERS = {
    ".pdf": read_pdf_text,
    ".docx": read_word_text,
    ".html": read_html_text,
    ".htm": read_html_text,
    ".xhtml": read_html_text,
}
