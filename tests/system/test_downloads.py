"""Downloads from a loopback mirror: checksums, retries, credentials and TLS."""

import gzip
import hashlib
import shutil
import ssl
import subprocess
import traceback
import zipfile
from dataclasses import replace

import pytest

from hogwild_w2v import HogwildError
from hogwild_w2v.readers import text_sources
from hogwild_w2v.system import downloads
from hogwild_w2v.system.filesystem import get_cache_directory
from tests.support.helpers import read_token_lines

TEXT8 = b" anarchism originated as a term"


@pytest.fixture
def mirror(server, monkeypatch):
    monkeypatch.setattr(text_sources, "TEXT8", replace(text_sources.TEXT8, sha256=hashlib.sha256(TEXT8).hexdigest()))
    return server


def test_text8_is_downloaded_once(mirror):
    with zipfile.ZipFile(mirror.directory / "text8.zip", "w") as archive:
        archive.writestr("text8", TEXT8)
    assert read_token_lines() == read_token_lines() == [TEXT8.decode().split()]
    assert mirror.requests == ["/text8.zip"]


@pytest.mark.parametrize("first_response", [None, b"<html>down</html>"])
def test_text8_falls_back_to_its_second_url(mirror, first_response):
    if first_response:
        (mirror.directory / "text8.zip").write_bytes(first_response)
    (mirror.directory / "text8.gz").write_bytes(gzip.compress(TEXT8))
    assert read_token_lines() == [TEXT8.decode().split()]


def test_checksum_mismatch_raises_and_discards_the_download(mirror):
    (mirror.directory / "text8.gz").write_bytes(gzip.compress(b"something else"))
    with pytest.raises(HogwildError, match="SHA-256"):
        read_token_lines()
    assert not any(get_cache_directory("downloads").iterdir())


def test_connection_error_lists_alternatives(cli, tmp_path):
    stderr = cli("train", fails=True).stderr
    assert "no connection" in stderr and "--corpus demo" in stderr and "local copy" in stderr
    assert not any((tmp_path / "outputs").iterdir())


@pytest.fixture
def text8_mirror(mirror):
    with zipfile.ZipFile(mirror.directory / "text8.zip", "w") as archive:
        archive.writestr("text8", TEXT8)
    return mirror


def test_corrupt_download_is_fetched_again(text8_mirror, capfd):
    read_token_lines()
    (get_cache_directory("downloads") / "text8").write_bytes(TEXT8.upper())
    assert read_token_lines() == [TEXT8.decode().split()]
    assert not capfd.readouterr().err


def test_status_503_is_retried(text8_mirror, monkeypatch):
    monkeypatch.setattr(downloads, "BACKOFF_SECONDS", 0)
    text8_mirror.statuses += [503] * 10
    with pytest.raises(HogwildError, match="503"):
        read_token_lines()
    assert text8_mirror.statuses == [503] * 2
    assert read_token_lines() == [TEXT8.decode().split()]


def test_download_works_without_a_cache_directory(text8_mirror, monkeypatch):
    monkeypatch.setenv("HOGWILD_W2V_CACHE", str(text8_mirror.directory / "text8.zip" / "impossible"))
    assert read_token_lines() == [TEXT8.decode().split()]


@pytest.mark.parametrize("start", ["http://me:secret", "http://me:secret@x", "ftp://me:secret", "me:secret"])
def test_a_mirrors_password_is_never_shown(mirror, start, capfd):
    url = f"{start}@127.0.0.1:{mirror.http.server_port}"
    with pytest.raises(HogwildError, match=r"127\.0\.0\.1") as caught:
        read_token_lines(mirror=url)
    assert "secret" not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_is_named_and_can_be_trusted(text8_mirror, tmp_path, monkeypatch):
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=mirror -addext"
    subprocess.run([*command.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    text8_mirror.http.get_request = lambda: (
        context.wrap_socket(text8_mirror.http.socket.accept()[0], True),
        ("127.0.0.1", 0),
    )
    url = f"https://127.0.0.1:{text8_mirror.http.server_port}"
    with pytest.raises(HogwildError, match=r"certificate is not trusted.*REQUESTS_CA_BUNDLE"):
        read_token_lines(mirror=url)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "cert"))
    assert read_token_lines(mirror=url) == [TEXT8.decode().split()]


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"])
@pytest.mark.parametrize("content", [None, "", "-----BEGIN CERTIFICATE-----\ntruncated"])
def test_invalid_ca_bundle_is_named(text8_mirror, tmp_path, monkeypatch, variable, content):
    if content is not None:
        (tmp_path / "bundle.pem").write_text(content)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    monkeypatch.setenv(variable, str(tmp_path / "bundle.pem"))
    with pytest.raises(HogwildError, match=rf"{variable}=.*bundle\.pem is not a readable file"):
        read_token_lines(mirror=f"https://127.0.0.1:{text8_mirror.http.server_port}")
