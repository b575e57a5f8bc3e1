"""The workers' quick way to JSON gives what the standard library's does, errors included."""

import json

import pytest
from schedd import _quick_json

LOOP = []
LOOP.append(LOOP)


@pytest.fixture(autouse=True, params=["accelerated", "plain"])
def interpreter(request, monkeypatch):
    assert _quick_json._accelerated
    if request.param == "plain":
        monkeypatch.setattr(_quick_json, "_accelerated", None)


def outcome(action):
    try:
        return repr(action())
    except (ValueError, TypeError, RecursionError) as error:
        return type(error)


@pytest.mark.parametrize(
    "line",
    [
        b'{"a":[1,2.50,-0,1e400,NaN,-Infinity,null,true,"\\u00e9\xc3\xa9\\ud83d"]}',
        b" [1] \r",
        b"[1] 2",
        b'{"a":}',
        b'"\t"',
        b'"\xff"',
        b"",
        pytest.param(b"9" * 5000, id="long"),
        pytest.param(b"[" * 5000, id="deep"),
    ],
)
def test_reading(line):
    assert outcome(lambda: _quick_json.loads(line)) == outcome(lambda: json.loads(line))


@pytest.mark.parametrize("allow_nan", [True, False])
@pytest.mark.parametrize(
    "value",
    ['é"\n', {1: 2.5, None: (True, 10**30)}, [float("nan")], {(1, 2): 3}, [range(2)], LOOP],
)
def test_writing(value, allow_nan):
    options = {"ensure_ascii": False, "separators": (",", ":"), "allow_nan": allow_nan}
    expected = outcome(lambda: json.dumps(value, default=list, **options))
    assert outcome(lambda: _quick_json.dumps(value, list, allow_nan)) == expected
