"""How S3 is found and who asks it, and what users are told when it refuses."""

import json
import socket
import ssl
import subprocess

import pytest
from benchmarks.local_store import (
    BUCKET,
    PUBLIC_BUCKET,
    READER,
    STRANGER,
    WRITER,
    Answer,
    running,
    sign,
)
from pipeline_support import run_plan
from s3_support import Proxy, refusal

NO_KEYS = dict.fromkeys(WRITER.variables(), "")
KEY_LINES = f"aws_access_key_id = {READER.key_id}\naws_secret_access_key = {READER.secret}\n"
CAT = ["schedctl", "shard", "cat", "d"]


@pytest.fixture
def url(store, prefix):
    store.put(f"{prefix}/a.txt", b"hello\n")
    return f"{prefix}/a.txt"


def add(cluster, url, env=None, code=0, name="d"):
    return cluster.ctl("dataset", "add", name, url, env=env, code=code).stderr


def write_aws_file(cluster, name, content):
    (cluster.root / ".aws").mkdir(exist_ok=True)
    (cluster.root / ".aws" / name).write_bytes(content)


def key_ids(proxy):
    return {r.headers["authorization"].split("=")[1].split("/")[0] for r in proxy.requests}


@pytest.mark.parametrize(
    "content",
    [
        f"[default]\n{KEY_LINES}".encode(),
        ("[default]\n" + KEY_LINES.replace("= ", '= "').replace("\n", '"  # mine\n')).encode(),
        f"\ufeff# mine\r\n\r\n[Default]\r\n{KEY_LINES}".replace(" = ", "=").encode(),
        f"[default]\n{KEY_LINES}".replace("aws_", "  AWS_").encode("utf-16"),
        f"[other]\naws_access_key_id = x\n; note\n[ default ] # usual\n{KEY_LINES}".encode(),
    ],
)
def test_a_credentials_file_as_people_save_it(cloud, proxy, url, content):
    write_aws_file(cloud, "credentials", content)
    add(cloud, url, NO_KEYS)
    assert key_ids(proxy) == {READER.key_id}


def test_a_profile_gives_the_endpoint_the_region_and_the_host_style(cloud, proxy, url):
    endpoint = proxy.endpoint.replace("127.0.0.1", "localhost")
    config = f"[profile work]\nregion = eu-west-3\ns3 =\n  addressing_style = virtual\n{KEY_LINES}"
    (cloud.root / "config").write_text(f"{config}endpoint_url = {endpoint}/\n")
    variables = {"AWS_PROFILE": "work", "AWS_CONFIG_FILE": "~/config", "AWS_ENDPOINT_URL": ""}
    add(cloud, url.removesuffix("/a.txt"), NO_KEYS | variables)
    assert {r.headers["host"] for r in proxy.requests} == {f"{BUCKET}.{endpoint[7:]}"}
    assert all("/eu-west-3/s3/" in r.headers["authorization"] for r in proxy.requests)
    assert proxy.flaws == []


def test_a_public_bucket_needs_no_credentials(cloud, store, proxy, prefix):
    public = prefix.replace(BUCKET, PUBLIC_BUCKET, 1)
    store.put(f"{public}/a.txt", b"hello\n")
    add(cloud, public, NO_KEYS)
    assert cloud.ctl("shard", "cat", "d", env=NO_KEYS).stdout == "hello\n"
    assert not any("authorization" in request.headers for request in proxy.requests)


def honouring(token):
    """Stands in for Amazon's token service, which SeaweedFS does not have here."""

    def meddle(request):
        given = request.headers.pop("x-amz-security-token", None)
        if given != token:
            return refusal(400, "ExpiredToken", more=f"<Token-0>{given}</Token-0>")
        return sign(request, READER)

    return meddle


def test_temporary_credentials_are_sent_signed_and_said_to_have_expired(cloud, proxy, url):
    proxy.meddle = honouring("fresh/token==")
    add(cloud, url, {"AWS_SESSION_TOKEN": "fresh/token=="})
    assert proxy.flaws == []
    proxy.requests.clear()
    said = cloud.ctl("shard", "cat", "d", env={"AWS_SESSION_TOKEN": "stale"}, code=2).stderr
    assert url in said and "have expired" in said and "stale" not in said
    assert len(proxy.requests) == 1


def test_a_credential_process_is_asked_again_once_its_credentials_expire(cloud, proxy, url):
    proxy.meddle = honouring("second")
    keys = {"Version": 1, "AccessKeyId": READER.key_id, "SecretAccessKey": READER.secret}
    for name in ("first", "second"):
        (cloud.root / name).write_text(json.dumps(keys | {"SessionToken": name}))
    config = "[default]\ncredential_process = cat first && cp second first\n"
    write_aws_file(cloud, "config", config.encode())
    add(cloud, url, NO_KEYS)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        (NO_KEYS, "access is denied, and no credentials were found"),
        (STRANGER.variables(), "access is denied to the credentials from the AWS variables"),
        ({"AWS_SECRET_ACCESS_KEY": "mistyped"}, "check the secret key"),
        ({"AWS_ACCESS_KEY_ID": "UNKNOWN"}, "does not know the access key id"),
        ({"AWS_SECRET_ACCESS_KEY": ""}, "must give both"),
        ({"AWS_SESSION_TOKEN": "a\r\nx-amz-acl: public"}, "an odd character"),
        ({"AWS_PROFILE": "absent"}, "the AWS profile 'absent' is in neither"),
        ({"AWS_REGION": "a/b"}, "is not the name of a region"),
        ({"AWS_ENDPOINT_URL": "localhost:9000"}, "must be like https://HOST"),
        ({"AWS_MAX_ATTEMPTS": "101"}, "give from 1 to 100"),
    ],
)
def test_a_refusal_names_the_object_and_the_cause_at_once(cloud, proxy, url, variables, cause):
    said = add(cloud, url, variables, code=2)
    assert url in said and cause in said
    assert "mistyped" not in said and WRITER.secret not in said
    # One for the object, and one in case it is a prefix.
    assert len(proxy.requests) <= 2
    assert cloud.json("dataset", "list") == []


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("s3://absent/a.txt", "has no bucket 'absent'"),
        ("s3://absent", "has no bucket 'absent'"),
        (f"s3://{BUCKET}/nothing/here", "no such object, and none under it"),
        (f"s3://{BUCKET}/nothing/*.txt", "no object matches"),
        ("s3:///a.txt", "is not the name of a bucket"),
        ("s3://id:hidden@bucket/a.txt", "takes only a bucket and a key"),
    ],
)
def test_what_is_not_there_is_named(cloud, path, cause):
    said = add(cloud, path, code=2)
    assert cause in said and "hidden" not in said


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (KEY_LINES, "credentials:1: expected a heading"),
        (f"[default]\n{READER.secret}\n", "credentials:2: expected NAME = VALUE"),
        (f"[default]\nrole_arn = arn:x\n{KEY_LINES}", "has role_arn"),
        ("[default]\ncredential_process = false\n", "credential_process of the AWS profile"),
        (f"[default]\ncredential_process = echo {READER.secret}\n", "did not print JSON"),
    ],
)
def test_a_profile_that_cannot_be_used_is_refused_without_its_secrets(cloud, url, content, cause):
    write_aws_file(cloud, "credentials", content.encode())
    said = add(cloud, url, NO_KEYS, code=2)
    assert cause in said and READER.secret not in said


@pytest.mark.parametrize(
    "elsewhere",
    [
        refusal(301, "PermanentRedirect", {"x-amz-bucket-region": "eu-north-1"}),
        refusal(400, "AuthorizationHeaderMalformed", more="<Region>eu-north-1</Region>"),
    ],
)
def test_a_region_is_found_if_none_is_set_and_a_wrong_one_is_named(cloud, proxy, url, elsewhere):
    proxy.meddle = lambda r: None if "/eu-north-1/" in r.headers["authorization"] else elsewhere
    said = add(cloud, url, {"AWS_REGION": "us-west-2"}, code=2)
    assert url in said and "in the region eu-north-1, not us-west-2" in said
    assert len(proxy.requests) == 1
    add(cloud, url)


def test_retries_end(cloud, proxy, url):
    proxy.meddle = lambda request: refusal(503, "SlowDown")
    said = add(cloud, url, {"AWS_MAX_ATTEMPTS": "4"}, code=1)
    assert url in said and "503 SlowDown" in said and "tried 4 times" in said
    assert len(proxy.requests) == 4


def test_an_endpoint_that_is_absent_or_no_store_is_said_to_be(cloud, proxy, url):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        said = add(cloud, url, {"AWS_ENDPOINT_URL": endpoint}, code=1)
    assert f"{endpoint} cannot be reached" in said and "tried 3 times" in said
    proxy.meddle = lambda request: Answer(200, {}, b"<html>Welcome</html>")
    assert "is the endpoint that of an S3 store?" in add(cloud, f"s3://{BUCKET}", code=2)


def test_a_certificate_is_checked(cloud, store, url):
    pem = cloud.root / "store.pem"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-nodes", "-subj", "/CN=store", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", pem, "-out", pem], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    secure = Proxy(store)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    variables = {"AWS_ENDPOINT_URL_S3": secure.endpoint.replace("http", "https")}
    with running(secure):
        assert "certificate" in add(cloud, url, variables, code=2)
        assert secure.requests == []
        add(cloud, url, variables | {"AWS_CA_BUNDLE": str(pem)})


def test_no_credential_is_stored_and_a_task_without_any_is_told_how_to_get_them(solo, proxy, url):
    solo.env |= READER.variables() | {"AWS_ENDPOINT_URL": proxy.endpoint}
    add(solo, url)
    assert "in S3" in solo.ctl("dataset", "list").stdout
    said = solo.ctl("run", "--", *CAT, code=2).stderr
    assert url in said and "this task has no credentials" in said and "--env" in said
    failed = run_plan(solo, [{"read": url}, {"write": "out"}], code=1)
    assert "this task has no credentials" in failed["reason"]
    assert failed["failure"]["attempts"] == 1
    stored = b"".join(path.read_bytes() for path in solo.state.rglob("*") if path.is_file())
    assert not any(text.encode() in stored for text in READER)

    flags = [word for name in NO_KEYS for word in ("--env", name)]
    assert solo.ctl("run", *flags, "--", *CAT).stdout == "hello\n"
    done = run_plan(solo, [{"read": url}, {"write": "out"}], env=list(NO_KEYS))
    shown = json.dumps([done, solo.json("job", "list", "--all"), solo.json("dataset", "list")])
    assert not any(text in shown for text in READER)


def test_a_jobs_credentials_and_endpoint_replace_all_of_its_agents(cluster, proxy, url):
    cluster.env |= {"AWS_ENDPOINT_URL": proxy.endpoint} | READER.variables()
    own = {"AWS_SESSION_TOKEN": "the-agents", "AWS_ENDPOINT_URL_S3": f"{proxy.endpoint}/other"}
    cluster.start_head(env=WRITER.variables() | own)
    add(cluster, url)
    flags = [word for name in NO_KEYS for word in ("--env", name)]
    assert cluster.ctl("run", *flags, "--", *CAT).stdout == "hello\n"
    assert key_ids(proxy) == {READER.key_id}
