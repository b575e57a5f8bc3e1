"""What `dataset add` refuses: broken files, huge records, and bad paths and flags."""

import gzip
import os
import random
import re
import tarfile

import pytest
from data_files import (
    COMPRESSORS,
    CSV,
    SAMPLES,
    add,
    cases,
    cat,
    numbered,
    refusal,
    tar_of,
    write,
    zstd,
)

MIB = 1 << 20
RECORD_LIMIT = 64 * MIB

# The file, its content, the line to blame, and a part of the reason.
BROKEN_TEXT = {
    "bad JSON": ("a.jsonl", '{"a": 1}\n\n{"a": }\n{"a": 3}\n', 3, "not valid JSON"),
    "two values": ("a.jsonl", '{"a": 1}\r\n{"a": 2}{"a": 3}\r\n', 2, "one whole value"),
    "cut-off JSON": ("a.jsonl", '{"a": 1}\n{"a": "so', 2, "never closed"),
    "a cut-off escape": ("a.jsonl", '{}\n{"a": "\\ud8 and"}\n', 2, "bad escape"),
    "bad bytes in an escape": ("a.jsonl", b'{}\n{"a": "\\udc\x85H"}\n', 2, "not UTF-8"),
    "JSON in UTF-16": ("a.jsonl", "{}\n{}\n{'a': 1}\n".encode("utf-16"), 3, "not valid JSON"),
    "deep JSON": ("a.jsonl", "{}\n" + "[" * 5000 + "]" * 5000, 2, "nested"),
    "a JSON list": ("a.json", '[\n  {"a": 1}\n]\n', 1, "jq -c"),
    "short row": ("a.csv", 'a,b\n1,"x\ny"\n2\n3,z\n', 4, "1 cell and the header has 2"),
    "long row": ("a.csv", "A title\n\na,b\n1,x\n2,y,z\n3,z\n", 5, "3 cells and the header has 2"),
    "open quote": ("a.csv", 'a,b\r1,x\r2,"y\r3,z\r', 3, "never closed"),
    "a name twice": ("a.csv", "\na,b,a\n1,2,3\n", 2, "two columns are called 'a'"),
    "too many columns": ("a.csv", ",".join(f"c{n}" for n in range(4097)), 1, "limit is 4096"),
    "not UTF-8": ("a.txt", b"one\ntwo\n\xff\n", 3, "not UTF-8"),
}


@cases(BROKEN_TEXT)
def test_a_broken_record_is_refused_with_its_file_and_line(idle, case):
    name, content, line, reason = case
    file = write(idle, name, content)
    for size in (4, "16MiB"):
        message = refusal(idle, file, "--block-size", size)
        assert f"{file}:{line}: " in message and reason in message


@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_a_bad_line_deep_in_a_large_file_is_found(idle, suffix):
    good = b'{"text": "a review that is long enough to fill some blocks"}\n'
    write(idle, "a.jsonl", good)
    content = good * 50_000 + b"{oops}\n" + good * 10_000
    file = write(idle, "b.jsonl" + suffix, COMPRESSORS[suffix](content))
    assert f"{file}:50001: " in refusal(idle, "a.jsonl", file, "--block-size", "1MiB")


def test_of_many_bad_lines_the_first_is_named(idle):
    # The first lies at the end of what one thread checks, and the next at the start of another's.
    file = write(idle, "a.jsonl", "{}\n" * 170_000 + "{oops}\n" * 400_000)
    for _ in range(5):
        assert f"{file}:170001: " in refusal(idle, file)


@pytest.mark.parametrize("suffix", [".gz", ".zst"])
def test_cut_off_or_damaged_compression_is_refused_with_an_offset(idle, suffix):
    whole = COMPRESSORS[suffix](random.Random(0).randbytes(20_000).hex("\n", 20).encode())
    middle = len(whole) // 2
    for content, reason in [
        (whole[:6], "cut off"),
        (whole[:middle], "cut off"),
        (whole[:-1], "cut off"),
        (whole + whole[:middle], "cut off"),
        (whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :], "damaged"),
        (whole + b"something else", "damaged"),
    ]:
        file = write(idle, "a.txt" + suffix, content)
        assert re.search(rf"{file}: at offset \d+, .* {reason}", refusal(idle, file))


@pytest.mark.parametrize("name", ["b.tar", "b.tar.gz", "b.tar.zst"])
def test_an_archive_that_is_cut_off_before_its_first_byte_is_refused(idle, name):
    # This is what a failed download leaves, and neither tar, gzip nor zstd accepts it.
    files = [write(idle, "a.tar", tar_of(SAMPLES)), write(idle, name, b"")]
    assert str(files[1]) in refusal(idle, *files)


# Each member takes 1024 bytes.
TAR = tar_of([(f"{n}.txt", b"x" * 100) for n in range(8)])


def link(kind):
    info = tarfile.TarInfo("b.txt")
    info.type, info.linkname = kind, "a.txt"
    return info


# The content, the offset to blame, and a part of the reason.
BROKEN_TARS = {
    "cut in a header": (TAR[: 3072 + 100], 3072, "cut off"),
    "cut in a member": (TAR[: 3072 + 550], 3072, "cut off"),
    "cut between members": (TAR[:3072], 3072, "cut off"),
    "cut, then compressed": (gzip.compress(TAR[:3072]), 3072, "cut off"),
    "damaged header": (TAR[:3072] + b"?" + TAR[3073:], 3072, "damaged"),
    "wiped member": (TAR[:3072] + bytes(1024) + TAR[4096:], 3072, "end of the archive"),
    "joined": (TAR + TAR, 8192, "one by one"),
    "no archive": (b"<html>Not found</html>\n" * 50, 0, "not a tar archive"),
    "member above": (tar_of([("a.txt", b"x"), ("x/../../b.txt", b"")]), 1024, "outside"),
    "absolute member": (tar_of([("a.txt", b"x"), ("/b.txt", b"")]), 1024, "outside"),
    "symbolic link": (tar_of([("a.txt", b"x"), link(tarfile.SYMTYPE)]), 1024, "'b.txt' is a link"),
    "hard link": (tar_of([("a.txt", b"x"), link(tarfile.LNKTYPE)]), 1024, "'b.txt' is a link"),
    "member twice": (tar_of([("a.txt", b"x"), ("a.txt", b"y")]), 1024, "twice"),
}


@cases(BROKEN_TARS)
def test_a_broken_tar_is_refused_with_an_offset(idle, case):
    content, offset, reason = case
    file = write(idle, "a.tar", content)
    for size in (1, 1024, "16MiB"):
        message = refusal(idle, file, "--block-size", size)
        assert f"{file}: at offset {offset}," in message and reason in message, size


def test_a_tar_that_has_no_samples_gets_a_warning(idle):
    file = write(idle, "a.tar", tar_of([("first", b"x"), ("second", b"y")]))
    assert "no records" in idle.ctl("dataset", "add", "d", file, code=None).stderr


def filler(size):
    """As zstd frames, so that a huge record takes no room on the disk."""
    return zstd(b"x" * MIB) * (size // MIB) + zstd(b"x" * (size % MIB))


def test_a_record_may_be_as_large_as_the_limit(idle):
    file = write(idle, "a.txt.zst", zstd(b"a\n") + filler(RECORD_LIMIT) + zstd(b"\r\nb\n"))
    assert add(idle, "d", file)["rows"] == 3


def tar_header(name, size):
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf()


# The file, what comes before and after the filler, and the place to blame.
TOO_LARGE = {
    "lines": ("a.txt.zst", b"a\nb\n", b"\nc\n", ":3: "),
    "csv": ("a.csv.zst", b'a,b\n1,x\n2,"', b'"\n', ":3: "),
    "tar": ("a.tar.zst", tar_header("a.bin", RECORD_LIMIT + 512), bytes(1024), ": at offset 0,"),
}


@cases(TOO_LARGE)
def test_a_record_over_the_limit_is_refused(idle, case):
    name, before, after, place = case
    file = write(idle, name, zstd(before) + filler(RECORD_LIMIT + 512) + zstd(after))
    message = refusal(idle, file)
    assert f"{file}{place}" in message and "limit of 64" in message


def test_paths_that_cannot_be_a_dataset_are_refused_by_name(idle):
    for name in ("a.txt", "a.csv", "a.dat", "a.parquet", "mixed/a.csv", "mixed/b.jsonl"):
        write(idle, name, "word\n")
    write(idle, "sheet.csv", b"PK\x03\x04 and so on")
    write(idle, "disguised.csv", b"PAR1\x15 and so on")
    (idle.root / "hollow").mkdir()
    (idle.root / "dangling.txt").symlink_to("nowhere")
    os.mkfifo(idle.root / "pipe.txt")
    for paths, *parts in [
        (["a.txt", "missing.txt"], "missing.txt: No such file"),
        (["dangling.txt"], "dangling.txt: No such file"),
        (["a.txt", "*.text"], "*.text: no file matches"),
        (["mixed/**/*.text"], "mixed/**/*.text: no file matches"),
        (["hollow"], "hollow has no files"),
        ([""], "empty"),
        (["pipe.txt"], "pipe.txt is not a file"),
        (["a.txt", "./a.txt"], "a.txt is named twice"),
        (["a.dat"], "a.dat", "--format"),
        (["a.txt", "a.csv"], "a.txt", "a.csv", "--format"),
        (["mixed"], "mixed/a.csv", "mixed/b.jsonl", "--format"),
        (["a.txt", "s3://bucket/a.txt"], "s3://bucket/a.txt", "just one of them is in S3"),
        (["a.parquet"], "a.parquet", "Parquet"),
        (["disguised.csv"], "disguised.csv", "Parquet"),
        (["sheet.csv"], "sheet.csv", "spreadsheet"),
    ]:
        message = refusal(idle, *paths)
        assert all(part in message for part in parts), (paths, message)


def test_the_format_flag_picks_from_a_mixed_folder(idle):
    write(idle, "mixed/a.csv", "a\nb\n")
    write(idle, "mixed/b.jsonl", "{}\n")
    write(idle, "mixed/c.parquet", "PAR1")
    assert "a.csv" in idle.ctl("dataset", "add", "d", "mixed", "--format", "jsonl").stderr
    assert cat(idle, "d") == b"{}\n"


def test_bad_flags_are_refused_by_name(idle):
    write(idle, "a.csv", CSV)
    write(idle, "a.tar", TAR)
    write(idle, "a.txt", numbered(3))
    for line, reason in [
        ("a.csv --format jsnol", "jsonl"),
        ("a.csv --format parquet", "Parquet"),
        ("a.csv --block-size 0", "from 1 byte"),
        ("a.csv --block-size 2GiB", "from 1 byte"),
        ("a.csv --block-size big", "'big'"),
        ("a.csv --encoding klingon", "iconv -l"),
        ("a.csv --skip-lines -1", "-1"),
        ("a.csv --delimiter ;;", "one character"),
        ('a.csv --delimiter "', "one character"),
        ("a.csv --decimal ;", "',' or '.'"),
        ("a.csv --copies 2", "--upload"),
        ("a.csv --copies 0 --upload", "1"),
        ("a.txt --delimiter ;", "lines"),
        ("a.txt --no-header", "lines"),
        ("a.tar --skip-lines 1", "tar"),
    ]:
        words = line.split()
        message = refusal(idle, *words)
        assert words[1] in message and reason in message, (line, message)


@pytest.mark.parametrize("encoding", ["latin1//IGNORE", ""])
def test_an_encoding_that_iconv_would_improvise_is_refused(idle, encoding):
    assert "--encoding" in refusal(idle, write(idle, "a.csv", CSV), "--encoding", encoding)
