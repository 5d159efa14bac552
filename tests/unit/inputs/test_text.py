import gzip
import io
import lzma
import os
import zipfile
from pathlib import Path

import pytest

from gpuradar.errors import InputError
from gpuradar.inputs.text import decode, read_text

TEXT = "name,city\na,Zürich \u2013 €\n"
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
HEADER = "time,provider,instance_name,region,spot,gpu_name,gpu_count,price\n"
ROW = "2026-12-01T00:00Z,aws,p4d.24xlarge,us-east-1,true,A100,8,12.50\n"
SAMPLES = {
    "empty": "",
    "short": "rules: []\n",
    "short with an accent": "rules: [{name: café}]\n",
    "one accent, far down": HEADER + ROW * 500 + ROW.replace("us-east-1", "São Paulo") + ROW * 7,
    "mostly punctuation": HEADER + '"1","é",,,,,,,,\n' * 50,
    "banner": f"# {'-' * 70}\n# Größe\n# {'-' * 70}\nrules: []\n",
    "pasted": "rules:\n\xa0\xa0- name: \u201cdeals\u201d\n\xa0\xa0\xa0\xa0when: price_drop\n",
    "names another encoding": "# encoding: cp1252\nrules: [{name: Zürich, when: price_drop}]\n",
}


def workbook():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", HEADER + ROW)
    return data.getvalue()


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_encoding_and_line_ending_gives_the_same_text(encoding, ending):
    data = TEXT.replace("\n", ending).encode(encoding)
    assert decode(data, "f") == decode(gzip.compress(data), "f") == TEXT


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", SAMPLES.values(), ids=list(SAMPLES))
@pytest.mark.parametrize("padding", ["", "\n"])  # only an even number of bytes can pass for UTF-16
def test_a_file_with_few_clues_to_its_encoding_is_read(encoding, text, padding):
    assert decode((text + padding).encode(encoding), "f") == text + padding


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", ["価格アラート", "Цена упала", "가격 하락", "Giá rẻ", "🚀🔥"])
def test_a_name_in_any_script_is_kept(encoding, name):
    text = f"rules:\n  - name: {name}\n    when: price_drop\n"
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize(
    "text", ["name: a\u200bb\n", "#\u200ba", "a#£\n§§", "\nЖ# € 5Ж", "x: 1\n" * 900 + "y: \u200b½\n"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_short_file_with_symbols_or_invisible_spaces_is_read_as_written(text, encoding):
    assert decode(text.encode(encoding), "f") == text


@pytest.mark.parametrize(("comment", "encoding"), [("für", "cp850"), ("東京、", "shift_jis"), ("šťastný", "cp1250")])
@pytest.mark.parametrize("padding", ["", "\n"])
def test_a_comment_in_another_code_page_spoils_only_itself(comment, encoding, padding):
    rest = f"\nrules: []\nproviders: {{}}\n{padding}"
    assert decode(f"# {comment}{rest}".encode(encoding), "f").endswith(rest)


@pytest.mark.parametrize("text", ["a: café\n", "a: a\xa0b\n\n"])
def test_a_short_windows_1252_file_is_not_taken_for_utf_16(text):
    assert decode(text.encode("cp1252"), "f") == text


@pytest.mark.parametrize("rest", [b" and some more words in here\n", b"\n", "\n# Zürich\n".encode()])
def test_a_stray_byte_after_a_utf_8_mark_is_refused_with_its_place(rest):
    with pytest.raises(InputError, match="byte-order mark, but the byte 0xE9 after '# caf' is not UTF-8"):
        decode(b"\xef\xbb\xbfrules: []\n# caf\xe9" + rest, "f")


def test_rare_characters_among_numbers_are_kept():
    text = (
        '{"start_date": "2025-05-01", "end_date": "2025-05-01", "interval_minutes": 15,'
        ' "cluster_name": "径痕咕淳径痕咕淳",'
        ' "cpu_metrics": [{"metric": {"namespace": "visión", "pod": "train"}, "values": [[1746057600, "4"]]}]}'
    )
    assert decode(text.encode(), "f") == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("password", ["gN`xaXfE^\n", ",Tf$=HO+N\n", "arh#FwDJ#^kU+aQz@u6n"])
def test_a_password_is_read_as_written(tmp_path, encoding, password):
    (tmp_path / "f").write_bytes(password.encode(encoding))
    assert read_text(tmp_path / "f") == password


def test_a_markdown_fence_goes_and_line_numbers_stay():
    assert decode(b"```yaml\na: 1\n```\n", "f") == "\na: 1\n"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (workbook(), "Save a workbook as CSV"),
        (lzma.compress(ROW.encode()), "unpack an archive"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x10\0\0\0\x10", "is not text"),
        (ROW.encode() + bytes(8), "is not text"),
        (gzip.compress(b"abc" * 100, mtime=0)[:-6], "cut short"),
        (gzip.compress(b"a" * 100_000, mtime=0), "unpacks to over the limit of 1,000 bytes"),
        (b"a" * 1001, "over the limit of 1,000 bytes"),
        (TEXT.encode("utf-16")[:-1], "is not text"),
    ],
    ids=["xlsx", "xz", "image", "zeros", "cut gzip", "gzip bomb", "large", "cut utf-16"],
)
def test_what_is_not_whole_text_is_refused_by_name(data, reason):
    with pytest.raises(InputError, match=f"^prices.csv .*{reason}"):
        decode(data, "prices.csv", limit=1000)


@pytest.mark.parametrize(("name", "reason"), [("gone", "no such file"), ("", "is a folder"), ("x" * 999, "cannot be")])
def test_a_path_that_is_not_a_file_is_refused(tmp_path, name, reason):
    with pytest.raises(InputError, match=reason):
        read_text(tmp_path / name)


@pytest.mark.skipif(not Path("/dev/zero").exists(), reason="needs an endless file")
def test_endless_input_ends_at_the_limit():
    with pytest.raises(InputError, match="over the limit"):
        read_text("/dev/zero", limit=1000)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_an_accent_past_the_first_mebibyte_settles_the_encoding(encoding):
    text = HEADER + ROW * 20_000 + ROW.replace("us-east-1", "São Paulo")
    assert decode(text.encode(encoding), "f", limit=2**22) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_character_or_a_line_ending_may_span_two_pieces(monkeypatch, encoding):
    monkeypatch.setattr("gpuradar.inputs.text.PIECE", 8)
    monkeypatch.setattr("gpuradar.inputs.text.SAMPLE", 200)
    lines = "a,🚀,東京,12\n" * 100
    assert decode(f"```csv\n{lines}```\n{' ' * 20}\x1a".replace("\n", "\r\n").encode(encoding), "f") == f"\n{lines}"


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs a pipe with a name")
def test_a_pipe_is_read():
    reading, writing = os.pipe()
    os.write(writing, gzip.compress(TEXT.encode()))
    os.close(writing)
    assert read_text(f"/dev/fd/{reading}") == TEXT
    os.close(reading)
