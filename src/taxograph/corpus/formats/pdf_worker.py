"""Script that writes the text of a PDF to standard output: ``python pdf_worker.py PATH MAX_CHARACTERS``.

It stops after the page that exceeds MAX_CHARACTERS. It does not import taxograph, so that it starts quickly.
"""

import sys

lazy import pypdfium2


def write_pdf_text(path: str, max_characters: int) -> None:
    """Write the text of each page as UTF-8, or exit with PDFium's error message."""
    character_count = 0
    try:
        for page in pypdfium2.PdfDocument(path):
            # PDFium replaces a hyphen at the end of a line with U+FFFE.
            text = page.get_textpage().get_text_range().replace("\r\n", "\n").replace("\ufffe", "")
            page.close()
            sys.stdout.buffer.write(f"{text}\n".encode(errors="replace"))
            character_count += len(text)
            if character_count > max_characters:
                return
    except pypdfium2.PdfiumError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    write_pdf_text(sys.argv[1], int(sys.argv[2]))
