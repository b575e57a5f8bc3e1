"""Jobs described in YAML and JSON files, as people really write and save them."""

import codecs
import json

import pytest

YAML = """\
name: café
command: [echo, two words]
cpu: 2
time_limit: 1h30m
env:
  MODE: fast
"""
JSON = """\
{
  "name": "café",
  "command": ["echo", "two words"],
  "cpu": 2,
  "time_limit": "1h30m",
  "env": {"MODE": "fast"}
}
"""


def save(cluster, content, name="job.yaml"):
    (cluster.root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def assert_is_the_sample(job):
    assert job["name"] == "café"
    assert job["command"] == ["echo", "two words"]
    assert job["bundles"] == [{"cpu": 2}]
    assert job["time_limit_s"] == 5400
    assert "MODE" in job["env"]


def assert_refused(cluster, name, parts):
    done = cluster.ctl("submit", "-f", name, code=2)
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    for part in parts:
        assert part in done.stderr
    assert cluster.json("job", "list", "--all") == []


SAVED_AS = {
    "plain": str.encode,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "UTF-16LE": lambda text: codecs.BOM_UTF16_LE + text.replace("\n", "\r\n").encode("utf-16-le"),
    "UTF-16BE": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "no final newline": str.rstrip,
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
    "key case": lambda text: text.replace("cpu", "CPU").replace("name", "Name"),
    "dashes in keys": lambda text: text.replace("time_limit", "time-limit"),
}


@pytest.mark.parametrize("how", SAVED_AS)
@pytest.mark.parametrize(
    ("name", "text"), [("j.yaml", YAML), ("j.json", JSON)], ids=["yaml", "json"]
)
def test_a_file_means_the_same_however_it_was_saved(idle, name, text, how):
    assert_is_the_sample(idle.json("submit", "-f", save(idle, SAVED_AS[how](text), name)))


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("# A job.\n" + YAML.replace("\n", "  # why\n"), id="comments"),
        pytest.param("---\n" + YAML, id="start marker"),
        pytest.param("%YAML 1.2\n---\n" + YAML + "...\n", id="all markers"),
        pytest.param(YAML + "---\n", id="trailing marker"),
        pytest.param(YAML + "gpu:\nmemory: null\n", id="keys without values"),
        pytest.param(YAML.replace(" [echo, two words]", "\n- echo\n- two words"), id="block list"),
        pytest.param(YAML.replace("cpu: 2", "cpu: '2'"), id="quoted number"),
        pytest.param(YAML.replace("1h30m", "01:30:00"), id="clock time"),
        pytest.param(JSON, id="JSON under another name"),
    ],
)
def test_yaml_may_be_written_in_any_style(idle, text):
    assert_is_the_sample(idle.json("submit", "-f", save(idle, text)))


def test_the_file_may_be_standard_input(idle):
    assert_is_the_sample(idle.json("submit", "-f", "-", input=YAML))


def test_flags_override_the_file_key_by_key(idle):
    name = save(idle, YAML.replace("time_limit", "Time-Limit"))
    job = idle.json("submit", "--cpu", 3, "-f", name, "--time-limit", "1s", "--", "true")
    assert (job["bundles"], job["time_limit_s"], job["command"]) == ([{"cpu": 3}], 1, ["true"])
    assert job["name"] == "café"


def test_a_resource_flag_overrides_that_entry_of_the_files_resources(idle):
    name = save(idle, "command: [echo]\nresources: {cpu: 2, gpu: 1}\n")
    assert idle.json("submit", "-f", name, "--cpu", 3)["bundles"] == [{"cpu": 3, "gpu": 1}]


def test_env_flags_add_to_the_files_map(solo):
    name = save(solo, "command: [printenv, A, B, C]\nenv: {A: file, B: file}\n")
    done = solo.ctl("run", "-f", name, "--env", "B=flag", "--env", "C", env={"C": "mine"})
    assert done.stdout.split() == ["file", "flag", "mine"]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("[echo, $WORD | tr a-z A-Z]", "$WORD | tr a-z A-Z\n"),
        ("echo $WORD | tr a-z A-Z", "HELLO\n"),
        ("|\n  echo one\n  echo $WORD", "one\nhello\n"),
    ],
    ids=["list", "string", "script"],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_only_a_command_that_is_a_string_goes_to_the_shell(solo, command, output, newline):
    text = f"env: {{WORD: hello}}\ncommand: {command}\n".replace("\n", newline)
    assert solo.ctl("run", "-f", save(solo, text), text=False).stdout == output.encode()


@pytest.mark.parametrize("value", ["010", "no", "3.10", "1e3", "0x1F", "12:30", "True", "~"])
def test_values_that_look_like_other_types_stay_as_typed(solo, value):
    script = 'echo "$0 $VALUE"'
    text = f"name: {value}\nenv:\n  VALUE: {value}\ncommand:\n- sh\n- -c\n- {script}\n- {value}\n"
    assert solo.ctl("run", "-f", save(solo, text)).stdout == f"{value} {value}\n"
    assert solo.job(1)["name"] == value


def test_a_number_in_a_json_files_env_stays_as_typed(solo):
    name = save(solo, '{"command": ["printenv", "A", "B"], "env": {"A": 3.10, "B": 8}}', "job.json")
    assert solo.ctl("run", "-f", name).stdout.split() == ["3.10", "8"]


def test_resources_may_be_ray_tunes_dictionary(idle):
    plain = {"gpu": 0.5, "memory": 2**30, "object_store_memory": 2**20}
    job = {"command": ["true"], "resources": plain | {"CPU": 2, "custom_resources": {"tpu": 1}}}
    name = save(idle, json.dumps(job), "job.json")
    assert idle.json("submit", "-f", name)["bundles"] == [plain | {"cpu": 2, "tpu": 1}]


def test_a_gang_of_unlike_bundles(idle):
    text = "command: [echo]\nstrategy: spread\nselect: zone=a\nbundle:\n- cpu: 2\n- gpu=1,cpu=1\n"
    job = idle.json("submit", "-f", save(idle, text))
    assert job["bundles"] == [{"cpu": 2}, {"cpu": 1, "gpu": 1}]
    assert (job["strategy"], job["select"]) == ("SPREAD", ["zone=a"])


BAD_LINES = {
    "misspelt key": (b"retires: 2", ["retires", "did you mean 'retries'"]),
    "unknown key": (b"xyzzy: 2", ["xyzzy", "time_limit"]),
    "list for a number": (b"cpu: [1]", ["cpu", "expected a number"]),
    "word for a number": (b"ranks: two", ["ranks", "'two'", "whole number"]),
    "map for text": (b"name: {a: b}", ["name", "expected text"]),
    "nested wrong type": (b"env: {A: [1]}", ["env.A", "expected text"]),
    "nested bad value": (b"resources: {gpu: 1.5}", ["resources.gpu", "'1.5'", "whole number"]),
    "out of range": (b"retries: -1", ["retries", "'-1'", "from 0 to"]),
    "bare duration": (b"time_limit: 90", ["time_limit", "'90'", "1h30m"]),
    "decimal comma": (b"cpu: 0,5", ["cpu", "'0,5'"]),
    "duplicate key": (b"command: [date]", ["'command'", "twice"]),
    "duplicate in another case": (b"cpu: 1\nCPU: 2", ["twice"]),
    "alias": (b"env: {A: &a x, B: *a}", ["alias"]),
    "too deep": (b"env: " + b"[" * 10_000 + b"]" * 10_000, ["nested too deeply", "32"]),
    "Latin-1": (b"name: caf\xe9", ["UTF-8"]),
    "NUL": (b'name: "a\\0b"', ["name", "NUL"]),
    "tab": (b"\tcpu: 1", ["tabs"]),
    "second document": (b"--- {cpu: 1}", ["second document"]),
}


@pytest.mark.parametrize("fault", BAD_LINES)
def test_bad_yaml_is_refused_with_its_line(idle, fault):
    line, parts = BAD_LINES[fault]
    name = save(idle, b"# A job.\r\ncommand: [echo]\r\n\r\n" + line + b"\r\n")
    assert_refused(idle, name, ["job.yaml:4:", *parts])


BAD_JSON = {
    "misspelt key": ('"retires": 2', ["retires", "did you mean 'retries'"]),
    "wrong type": ('"cpu": [1]', ["cpu", "expected a number"]),
    "duplicate key": ('"command": ["date"]', ["'command'", "twice"]),
    "trailing comma": ('"cpu": 1,', ["not valid JSON", "line 3"]),
    "too deep": ('"env": ' + "[" * 10_000, ["nested too deeply", "32"]),
}


@pytest.mark.parametrize("fault", BAD_JSON)
def test_bad_json_is_refused_with_its_place(idle, fault):
    member, parts = BAD_JSON[fault]
    name = save(idle, f'{{\n"command": ["echo"],\n{member}}}', "job.json")
    assert_refused(idle, name, ["job.json", *parts])


BAD_FILES = {
    "empty": ("", ["'command' is missing"]),
    "only comments": ("# To do.\n", ["'command' is missing"]),
    "empty command": ("command: []\n", ["command is empty"]),
    "a list": ("- command: [echo]\n", ["expected a map"]),
    "a shell script": ("#!/bin/sh\necho hello\n", ["expected a map"]),
    "a program": (b"\x7fELF\x02\x01\x01\0\0\0", ["UTF-8"]),
    "half a UTF-16 character": ("command: [echo]".encode("utf-16")[:-1], ["UTF-16"]),
    "too large": (YAML + "#" * 2**20, ["larger than", str(2**20)]),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_file_that_is_no_job_is_refused(idle, fault):
    content, parts = BAD_FILES[fault]
    assert_refused(idle, save(idle, content), ["job.yaml", *parts])


@pytest.mark.parametrize(
    ("path", "why"),
    [("absent.yaml", "No such file"), ("state", "Is a directory"), ("/dev/zero", "larger than")],
)
def test_a_path_that_cannot_be_read_is_refused(idle, path, why):
    assert_refused(idle, path, [path, why])
