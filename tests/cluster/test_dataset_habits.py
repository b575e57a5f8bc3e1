"""Files and folders as pandas, R, numpy and the usual downloads leave them."""

import gzip
import json
import os

import pytest
from data_files import add, cat, numbered, table_of, tar_of, write
from harness import PYTHON


def types_of(dataset):
    return {column["name"]: column["type"] for column in dataset["columns"]}


def complaint(cluster, *words, code=2):
    return cluster.ctl("dataset", "add", "d", *words, code=code).stderr


@pytest.mark.parametrize(
    ("content", "clean"),
    [
        ('"x"\t"g"\n"1"\t1.5\t"a"\n"2"\t2.5\t"b"\n', "column_1,x,g\n1,1.5,a\n2,2.5,b\n"),
        ("# x,y\n1.5,2.5\n3.5,4.5\n", "x,y\n1.5,2.5\n3.5,4.5\n"),
        ("0,1,2\n0.5,0.25,1.5\n", "0,1,2\n0.5,0.25,1.5\n"),
        ("country,2019,2020\nChad,1,2\n", "country,2019,2020\nChad,1,2\n"),
    ],
    ids=["R's row names", "numpy's header", "pandas's numbers", "years"],
)
def test_the_headers_that_libraries_write(idle, content, clean):
    add(idle, "d", write(idle, "a.csv", content))
    assert cat(idle, "d").decode() == clean


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("Sales by region, 2024\nregion,units\nN,1\nS,2\n", "--skip-lines"),
        ("#name,score\nalice,NA\nbob,3\ncarol,4\n", "--skip-lines"),
        ("question,\nwhat is up,sky\nwho,me\n", "--skip-lines"),
        ("name,city,\n\nalice,paris,x\nbob,rome,y\n", "--skip-lines"),
        ("0.5 0.25\n1.5 2.5\n", "--delimiter ' '"),
        ("a,b\nx,2\ny,4\n\nSource: us\n", "footer"),
    ],
)
def test_what_might_be_the_header_is_not_guessed_at(idle, content, flag):
    assert flag in complaint(idle, write(idle, "a.csv", content))


def test_a_title_that_is_passed_over_is_named(idle):
    path = write(idle, "a.csv", "Our sales\nregion,units\nN,1\n")
    assert "took 'Our sales' in" in complaint(idle, path, code=0)


def test_missing_numbers_leave_a_column_numeric_and_a_total_is_pointed_out(idle):
    path = write(idle, "a.csv", "id,score\n1,NA\n2,1.5\n3,#N/A\n4,2\nTotal,3.5\n")
    dataset = add(idle, "d", path)
    assert types_of(dataset) == {"id": "string", "score": "float64"}
    assert any("'id'" in warning and "'Total'" in warning for warning in dataset["warnings"])


def test_thousands_are_not_read_as_decimals_beside_decimal_commas(idle):
    dataset = add(idle, "d", write(idle, "a.csv", "n;x\n1.234;0,5\n987;1\n"), "--decimal", ",")
    assert types_of(dataset) == {"n": "string", "x": "float64"}
    assert table_of(cat(idle, "d"))[1] == ["1.234", "0.5"]


def test_half_an_emoji_is_read(solo):
    texts = ["cut \ud83d", "\ude00 \U0001f600 \\ud83d"]
    add(solo, "d", write(solo, "a.jsonl", "".join(json.dumps({"t": t}) + "\n" for t in texts)))
    script = "import schedd; print(ascii(next(schedd.get_dataset_shard('d').iter_batches())))"
    printed = solo.ctl("run", "--", PYTHON, "-c", script).stdout
    assert printed.strip() == ascii([{"t": "cut \ufffd"}, {"t": "\ufffd \U0001f600 \\ud83d"}])


@pytest.mark.parametrize("content", ['[{"a": 1}, {"a": 2}]', '[\n{"a": 1}\n]\n'])
def test_one_json_list_is_told_from_json_lines(idle, content):
    assert "one JSON list" in complaint(idle, write(idle, "a.jsonl", content))


@pytest.mark.parametrize(
    ("members", "advice"),
    [
        (["0.cls", "1.cls", "0.jpg", "1.jpg"], "--sort=name"),
        ([f"cat.{number}.jpg" for number in range(50)], "first dot"),
    ],
)
def test_an_archive_whose_members_do_not_make_samples_is_pointed_out(idle, members, advice):
    path = write(idle, "a.tar", tar_of((name, b"x") for name in members))
    assert advice in complaint(idle, path, code=0)


def test_a_range_in_braces_names_every_shard(idle):
    for number in range(8, 11):
        write(idle, f"s-{number:03}.txt", f"{number}\n")
    assert "s-011.txt: No such file" in complaint(idle, "s-{008..011}.txt")
    add(idle, "d", "s-{008..010}.txt")
    assert cat(idle, "d") == b"8\n9\n10\n"


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (["x/cat/1.jpg", "x/labels.csv"], ["x", "--format", "files"]),
        (["x/cat/1.jpg", "x/labels.csv"], ["x/**/*.jpg"]),
        (["x/train.jsonl", "x/dataset_info.json"], ["x"]),
    ],
)
def test_files_that_only_describe_the_data_can_be_left_out(idle, files, words):
    for name in files:
        write(idle, name, "{}\n")
    assert add(idle, "d", *words)["files"] == 1


def test_a_folder_that_is_reached_twice_is_refused(idle):
    write(idle, "x/v1/a.txt", "row\n")
    (idle.root / "x/latest").symlink_to("v1")
    assert "would come twice" in complaint(idle, "x")


def test_adding_again_after_a_rename_does_not_pass_for_the_same(idle):
    path = write(idle, "x/a.txt", "row\n")
    add(idle, "d", "x")
    path.rename(path.with_name("b.txt"))
    assert "before the files changed" in complaint(idle, "x", code=1)


def test_a_file_that_is_replaced_with_its_time_kept_has_changed(idle):
    path = write(idle, "x/cat/1.jpg", "old")
    add(idle, "d", "x")
    before = path.stat()
    path.write_text("new")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "1.jpg has changed" in idle.ctl("shard", "cat", "d", code=1).stderr


def test_a_shuffle_of_more_compressed_data_than_the_cache_holds_says_that_it_is_slow(idle):
    path = write(idle, "a.txt.gz", gzip.compress(numbered(20_000).encode()))
    add(idle, "d", path, "--block-size", "16KiB")
    done = idle.ctl("shard", "cat", "d", "--shuffle", env={"SCHEDD_CACHE_SIZE": "64KiB"})
    assert "--cache-size" in done.stderr
    assert sorted(map(int, done.stdout.split())) == list(range(20_000))
