"""Files of parameters and of lines, as people really save them, and their forms in the API."""

import codecs
import json

import pytest

MIB = 1 << 20
ROWS = [{"model": "café", "lr": 0.1}, {"model": "vit b", "lr": 0.01}, {"model": "mlp", "lr": 2}]
CSV = "model,lr\ncafé,0.1\nvit b,0.01\nmlp,2\n"
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
LINES = "café\nvit b\nmlp\n"

SAVINGS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: codecs.BOM_UTF8 + text.encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last line end": lambda text: text.rstrip(),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n  \n"),
}
TABLES = {
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "Excel's sep line": "sep=;\n" + CSV.replace(",", ";"),
    "spaces": CSV.replace(",", " , "),
    "quotes": '"' + CSV.replace(",", '","').replace("\n", '"\n"')[:-1],
    "trailing separators": CSV.replace("\n", ",\n"),
    "rows of separators": CSV.replace("\n", "\n,\n"),
    "a title": "Trials of March\n\n" + CSV,
    "a title of one word": "Trials\n" + CSV,
    "a padded title": "Trials,\n,\n" + CSV,
    "a title with a comma": "Trials, March\n\n" + CSV,
    "a title with a comma and a space": "Trials, March 2024\n\n" + CSV,
    "comments": "# made by hand, twice\n# do not edit\n" + CSV,
}


def submit(cluster, content, name="t.csv", code=0, command=("echo", "{lr}")):
    """Submits a file: as lines if it is named .txt, and otherwise as parameters."""
    (cluster.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    flag = "--each-line" if name.endswith(".txt") else "--params"
    return cluster.ctl("submit", flag, name, "--", *command, code=code)


def params(cluster):
    return [task["params"] for task in cluster.json("job", "tasks", "last")]


def read(cluster, content, name="t.csv"):
    submit(cluster, content, name)
    return params(cluster)


def refusal(cluster, content, name="t.csv"):
    message = submit(cluster, content, name, code=2).stderr
    assert cluster.json("job", "list", "--all") == []
    return message


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_file_reads_the_same_however_it_was_saved(idle, saving):
    save = SAVINGS[saving]
    assert read(idle, save(CSV)) == ROWS
    assert read(idle, save(JSONL), "t.jsonl") == ROWS
    assert read(idle, save(LINES), "t.txt") == [{"line": row["model"]} for row in ROWS]


@pytest.mark.parametrize("layout", TABLES)
def test_a_table_reads_the_same_however_it_is_laid_out(idle, layout):
    assert read(idle, TABLES[layout]) == ROWS


def test_json_is_known_by_its_content_and_may_be_one_list(idle):
    assert read(idle, JSONL, "trials") == ROWS
    assert read(idle, json.dumps(ROWS, indent=2), "trials") == ROWS


def test_quoted_cells_keep_separators_quotes_spaces_and_line_ends(idle):
    text = 'note,lr\n"a, b; c",1\n"say ""hi""",2\n" two\r\nlines ",3\n,4\n'
    assert [row["note"] for row in read(idle, text)] == ["a, b; c", 'say "hi"', " two\nlines ", ""]


def test_numbers_of_other_locales_stay_text(idle):
    cells = ["0,1", "1,200", "1\N{NO-BREAK SPACE}200", "\N{FULLWIDTH DIGIT FOUR}", "31.01.2024"]
    text = "lr;seed\n" + "".join(f"{cell};1\n" for cell in cells)
    assert [row["lr"] for row in read(idle, text)] == cells


def test_text_in_json_stays_text_and_other_values_keep_their_types(idle):
    row = {"lr": "0.1", "on": True, "layers": [64, 32], "opt": {"beta": 0.9}, "decay": None}
    assert read(idle, json.dumps(row), "t.jsonl") == [row]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", 'A,B,C,D\n3.10,1e-3,12345678901234567890123,"$(touch x) *"\n'),
        ("t.jsonl", '{"a": 3.10, "b": 1e-3, "c": 12345678901234567890123, "d": "$(touch x) *"}'),
    ],
    ids=["CSV", "JSON Lines"],
)
def test_values_reach_the_command_as_typed_under_names_in_any_case(solo, name, content):
    submit(solo, content, name, command=["sh", "-c", "echo {a} {b} {c} {d}"])
    assert solo.logs("last", "--follow") == "3.10 1e-3 12345678901234567890123 $(touch x) *\n"


def test_a_line_is_taken_whole(solo):
    lines = ["# a,b", " padded ", '"quoted"', "-n", '{"a": 1}', "007"]
    words = ["run", "--each-line", "-", "--", "printf", r"%s\n", "{line}"]
    assert solo.ctl(*words, input="\n".join(lines)).stdout.splitlines() == lines


def test_each_row_meets_each_combination(idle):
    idle.ctl("submit", "--params", "-", "--param", "seed=1,2", "--", "true", input=CSV)
    assert params(idle) == [row | {"seed": seed} for row in ROWS for seed in (1, 2)]


def test_a_job_keeps_its_rows_when_the_file_and_the_head_are_gone(idle):
    (idle.root / "t.csv").write_text(CSV)
    (idle.root / "job.yaml").write_text("command: echo {model}\nparams: t.csv\n")
    job = idle.submit("-f", "job.yaml")
    (idle.root / "t.csv").unlink()
    idle.head.kill()
    idle.head.start()
    idle.start_agent("a", "--cpu", 2)
    assert idle.logs(job, "--follow") == LINES


BAD_FILES = {
    "short row": ("t.csv:3", "a,lr\n1,2\n3\n4,5\n", "1 value"),
    "long row": ("t.csv:3", "a,lr\n1,2\n3,4,5\n6,7\n", "3 values"),
    "all rows long": ("t.csv:2", "lr\n0,1\n0,2\n", "2 values"),
    "below a cell of two lines": ("t.csv:4", 'a,lr\n"x\ny",1\n2\n', "1 value"),
    "short last row below a title": ("t.csv:7", f"Trials\n\n{CSV}cnn\n", "1 value"),
    "open quote": ("t.csv:2", 'a,lr\n"x,1\ny,2\n', "never closed"),
    "no header": ("t.csv:1", "0.1,4\n0.2,8\n", "header"),
    "pandas' index": ("t.csv:1", ",lr\n0,0.1\n", "no name"),
    "name with a space": ("t.csv:1", "learning rate,n\n0.1,4\n", "'learning rate'"),
    "names with spaces, and decimal commas": ("t.csv:1", "a b;c d\n0,1;4\n0,2;8\n", "'a b"),
    "repeated name": ("t.csv:1", "lr,lr\n1,2\n", "twice"),
    "two files joined": ("t.csv:5", CSV + CSV, "repeats the header"),
    "two with byte-order marks joined": ("t.csv:5", f"\ufeff{CSV}" * 2, "repeats the header"),
    "Latin-1": ("t.csv:2", CSV.encode("latin-1"), "UTF-8"),
    "workbook": ("t.xlsx", b"PK\x03\x04\x14\x00", "save the sheet as CSV"),
    "only a header": ("t.csv", "a,lr\n", "no rows"),
    "empty": ("t.jsonl", "", "no rows"),
    "only blank lines": ("t.txt", "\n \n", "no rows"),
    "missing key": ("t.jsonl:3", '{"a": 1, "lr": 2}\n\n{"a": 1}\n', "lacks 'lr'"),
    "extra key": ("t.jsonl:2", '{"lr": 1}\n{"lr": 2, "a": 1}\n', "has 'a'"),
    "not an object": ("t.jsonl:2", '{"lr": 1}\n[2]\n', "object"),
    "NUL": ("t.jsonl:1", '{"lr": "a\\u0000"}\n', "NUL"),
    "long value": ("t.txt:2", "a\n" + "x" * (64 * 1024 + 1), "limit"),
    "many columns": ("t.csv:1", ",".join(f"c{i}" for i in range(257)), "limit is 256"),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_file_is_refused_with_its_line(idle, fault):
    where, content, says = BAD_FILES[fault]
    message = refusal(idle, content, name=where.partition(":")[0])
    assert f"{where}: " in message
    assert says in message


def test_broken_json_is_blamed_on_one_line_only(idle):
    message = refusal(idle, JSONL + '{"model": "x", "lr": 1,}\n', "t.jsonl")
    assert "t.jsonl:4: " in message
    assert "line 1" not in message


STRAY_ROWS = {
    "a total": (5, CSV + "Total,2.11\n"),
    "units": (2, CSV.replace("lr\n", "lr\n,-\n")),
    "a closing Markdown fence": (6, "```csv\nlr\n0.1\n0.2\n0.3\n```\n"),
    "commented out": (3, "lr,model\n0.1,a\n#0.2,b\n0.3,c\n0.4,d\n"),
}


@pytest.mark.parametrize("kind", STRAY_ROWS)
def test_a_row_that_is_no_trial_is_left_out_or_pointed_at(idle, kind):
    line, content = STRAY_ROWS[kind]
    done = submit(idle, content, code=None)
    assert f"t.csv:{line}" in done.stderr or len(params(idle)) == 3


def test_a_first_row_of_words_is_not_silently_taken_for_the_header(idle):
    done = submit(idle, "resnet,big\nvit,small\n", code=None, command=["echo", "{model}", "{size}"])
    assert "{model}" in done.stderr


def test_a_file_that_cannot_be_read_is_named(idle):
    for name, says in (("absent.csv", "No such file"), ("state", "directory")):
        message = idle.ctl("submit", "--params", name, "--", "true", code=2).stderr
        assert name in message
        assert says in message


def test_a_file_may_be_larger_than_other_requests(idle):
    count = 40_000
    text = "path,lr\n" + "".join(f"{'folder/' * 8}{row},{row}\n" for row in range(count))
    assert len(text) > 2 * MIB
    job = int(submit(idle, text).stdout)
    assert idle.job(job)["tasks"] == count
    _, last = idle.api("GET", f"/v1/jobs/{job}/tasks/{count - 1}")
    assert last["params"] == {"path": f"{'folder/' * 8}{count - 1}", "lr": count - 1}


def test_a_file_past_the_limits_is_refused(idle):
    assert "limit is 1000000" in refusal(idle, "a\n" * 1_000_001, "t.txt")
    assert "limit" in refusal(idle, ("x" * 1023 + "\n") * 16 * 1024 + "x", "t.txt")


@pytest.mark.parametrize(
    ("keys", "rows"),
    [
        ({"params": ROWS}, ROWS),
        ({"params": [["a", "b"], [1, "2"]]}, [{"a": 1, "b": "2"}]),
        ({"params": {"name": "t.csv", "text": CSV}}, ROWS),
        ({"params": {"name": "t.jsonl", "text": JSONL}}, ROWS),
        ({"param": ["a=1,x"]}, [{"a": 1}, {"a": "x"}]),
        ({"param": [{"b": [1]}, {"a": ["1", None]}]}, [{"b": 1, "a": "1"}, {"b": 1, "a": None}]),
        ({"each_line": ["a b", "7"]}, [{"line": "a b"}, {"line": "7"}]),
        ({"each_line": {"name": "t.txt", "text": "a\n\nb"}}, [{"line": "a"}, {"line": "b"}]),
    ],
)
def test_the_api_takes_rows_grids_and_the_text_of_files(idle, keys, rows):
    status, job = idle.api("POST", "/v1/jobs", {"command": ["true"]} | keys)
    assert (status, job["tasks"]) == (201, len(rows))
    assert params(idle) == rows


@pytest.mark.parametrize(
    ("keys", "says"),
    [
        ({"params": []}, "no rows"),
        ({"params": [["a", "b"], [1]]}, "params[1]"),
        ({"params": [{"a": 1}, {"b": 1}]}, "params[1]"),
        ({"params": {"name": "t.csv", "text": "a,b\n1\n"}}, "t.csv:2"),
        ({"param": {"a": []}}, "no values"),
        ({"params": ROWS, "each_line": ["a"]}, "together"),
    ],
)
def test_the_api_refuses_bad_rows(idle, keys, says):
    status, answer = idle.api("POST", "/v1/jobs", {"command": ["true"]} | keys)
    assert (status, answer["error"]["code"]) == (400, "bad_input")
    assert says in answer["error"]["message"]
    assert idle.json("job", "list", "--all") == []


@pytest.mark.parametrize("key", ["params", "each_line"])
def test_the_head_reads_no_file_for_a_caller(idle, key):
    (idle.root / "t.csv").write_text(CSV)
    body = {"command": ["true"], key: str(idle.root / "t.csv")}
    status, answer = idle.api("POST", "/v1/jobs", body)
    assert status == 400
    assert "cannot read your files" in answer["error"]["message"]


def test_a_command_that_a_late_row_would_make_too_long_is_refused(idle):
    done = submit(idle, "a\n" + "x" * 60_000, "t.txt", code=2, command=["echo", "{line}" * 3])
    assert "limit of 131071 bytes" in done.stderr
