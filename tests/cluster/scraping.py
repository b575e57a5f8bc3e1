"""Reading /metrics as Prometheus does."""

import subprocess


def exposition(cluster):
    status, body = cluster.api("GET", "/metrics", headers={"Authorization": None})
    assert status == 200
    return body.decode()


def series_in(text):
    """Each series, as it is written, with its value."""
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    return {series: float(value) for series, value in (line.rsplit(" ", 1) for line in lines)}


def assert_promtool_is_content(text):
    done = subprocess.run(
        ["promtool", "check", "metrics"], input=text, text=True, capture_output=True, check=False
    )
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
