"""PDF, Word and HTML files in a directory, and the refusal of inputs that would exhaust memory or time."""

import struct
import tracemalloc
import zipfile
import zlib

import pytest
import xlsxwriter

from taxograph.corpus import limits
from taxograph.corpus.readers import read_corpus

MEGABYTE = 1 << 20
ENTITY_DECLARATIONS = '<!ENTITY e0 "lol">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))


def write_pdf(path, content_blocks):
    """Write a one-page PDF whose compressed content stream is the concatenation of `content_blocks`."""
    compressor = zlib.compressobj(1)
    stream = b"".join(map(compressor.compress, content_blocks)) + compressor.flush()
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        b"<</Length %d/Filter/FlateDecode>>\nstream\n%b\nendstream" % (len(stream), stream),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % item for item in enumerate(objects, 1))
    path.write_bytes(b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n")


def write_archive(path, member_name, blocks):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive, archive.open(member_name, "w") as member:
        for block in blocks:
            member.write(block)


def assert_refused_within_memory(path, message):
    tracemalloc.start()
    try:
        with pytest.raises(limits.LimitError, match=message) as error:
            read_corpus(path)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert path.name in str(error.value)
    assert peak_bytes < 150 * MEGABYTE


def test_documents_are_read_and_scanned_pdf_is_named(tmp_path, caplog):
    write_pdf(tmp_path / "a.pdf", [b"BT /F 12 Tf 50 700 Td (Swifts sleep aloft) Tj ET"])
    write_pdf(tmp_path / "scan.pdf", [b"0 0 100 100 re f"])
    body = "<w:p><w:t>Kee</w:t><w:r><w:t>ls</w:t><w:instrText>x</w:instrText></w:r></w:p><w:p><w:t>b</w:t></w:p>"
    write_archive(tmp_path / "b.docx", "word/document.xml", [f'<w:document xmlns:w="w">{body}</w:document>'.encode()])
    (tmp_path / "c.html").write_text("<title>Owls</title><script>x</script><!--y--><p>H<b>unt</b> &amp;\neat</p>end")
    assert read_corpus(tmp_path)["text"].tolist() == ["Swifts sleep aloft", "Keels\nb", "Owls\nHunt & eat\nend"]
    assert "scan.pdf is a scanned PDF" in caplog.text


@pytest.mark.parametrize("declarations", [ENTITY_DECLARATIONS, '<!ENTITY e9 SYSTEM "secret.txt">'])
def test_xml_entities_are_refused(tmp_path, declarations):
    content = f"<!DOCTYPE xml [{declarations}]><xml><record><abstract>&e9;</abstract></record></xml>"
    (tmp_path / "a.xml").write_text(content)
    assert_refused_within_memory(tmp_path / "a.xml", "XML entities")
    write_archive(tmp_path / "a.docx", "word/document.xml", [content.encode()])
    assert_refused_within_memory(tmp_path, "XML entities")


@pytest.mark.parametrize("has_false_size", [False, True])
def test_workbook_bomb_is_refused(tmp_path, has_false_size):
    path = tmp_path / "a.xlsx"
    write_archive(path, "xl/sharedStrings.xml", [b" " * MEGABYTE] * 60)
    if has_false_size:
        path.write_bytes(path.read_bytes().replace(struct.pack("<I", 60 * MEGABYTE), struct.pack("<I", 100)))
    assert_refused_within_memory(path, "decompresses to")


def test_sparse_worksheet_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        worksheet = workbook.add_worksheet()
        worksheet.write("A1", "text")
        worksheet.write("XFD1048576", "a")
    assert_refused_within_memory(tmp_path / "a.xlsx", "spans 17,179,869,184 cells")


def test_word_bomb_is_refused(tmp_path):
    write_archive(tmp_path / "a.docx", "word/document.xml", [b" " * MEGABYTE] * 60)
    assert_refused_within_memory(tmp_path, "a.docx decompresses to")


@pytest.mark.parametrize(
    ("limit_name", "value", "message"),
    [("MAX_PDF_MEMORY_BYTES", 80 * MEGABYTE, "decompresses to"), ("MAX_PDF_SECONDS", 0.01, "exceeds 0.01 seconds")],
)
def test_pdf_bomb_is_refused(tmp_path, monkeypatch, limit_name, value, message):
    write_pdf(tmp_path / "a.pdf", [b" " * MEGABYTE] * 200)
    monkeypatch.setattr(limits, limit_name, value)
    assert_refused_within_memory(tmp_path, message)


@pytest.mark.parametrize(
    ("file_name", "template"),
    [
        ("a.csv", "text\n{}\n"),
        ("a.jsonl", '{{"text": "{}"}}\n'),
        ("a.ris", "TY  - JOUR\nN1  - {}\nER  -\n"),
        ("a.bib", "@misc{{a, title={{{}}}}}"),
        ("a.xml", "<xml><record><abstract>{}</abstract></record></xml>"),
    ],
)
def test_huge_field_is_refused(tmp_path, file_name, template):
    (tmp_path / file_name).write_text(template.format("a" * (limits.MAX_LINE_CHARACTERS + 1)))
    assert_refused_within_memory(tmp_path / file_name, "exceeds the limit")


def test_exponential_bibtex_macros_are_refused(tmp_path):
    macros = "".join(f"@string{{m{n + 1} = m{n} # m{n}}}\n" for n in range(60))
    (tmp_path / "a.bib").write_text(f'@string{{m0 = "lol"}}\n{macros}@misc{{a, title = m60}}')
    assert_refused_within_memory(tmp_path / "a.bib", "exceeds the limit")
