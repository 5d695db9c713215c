"""Named data sets: downloaded once, verified, and stored in the cache."""

import atexit
import logging
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import IO, BinaryIO, cast

from hogwild_w2v.errors import InputError
from hogwild_w2v.progress import Progress, ProgressCallback, ignore_progress
from hogwild_w2v.system.filesystem import (
    get_cache_directory,
    iter_decompressed_streams,
    translate_read_errors,
    translate_write_errors,
)

CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS = 4, 30
MAX_RETRIES, BACKOFF_SECONDS = 3, 0.5
RETRY_STATUSES = (429, 500, 502, 503, 504)


@dataclass(frozen=True)
class DownloadSpec:
    """A file to download: its name in the cache, its checksum, and the URLs to try in order."""

    name: str
    sha256: str  # Of the decompressed file, so that one value covers every URL.
    urls: tuple[str, ...]
    failure_hint: str  # Advice for the error message if every URL fails.


def fetch_download(
    download: DownloadSpec, progress_callback: ProgressCallback = ignore_progress, mirror: str | None = None
) -> Path:
    """Download a file unless it is cached.

    Args:
        download: The file to fetch.
        progress_callback: Receives the number of bytes downloaded.
        mirror: A base URL that replaces the public ones and serves the same file names. By default, HOGWILD_W2V_MIRROR.

    Returns:
        The path of a verified, decompressed copy.

    Raises:
        InputError: Every URL failed.
    """
    urls = download.urls
    if mirror := mirror or os.environ.get("HOGWILD_W2V_MIRROR"):
        urls = tuple(f"{mirror.rstrip('/')}/{url.rpartition('/')[2]}" for url in urls)
    with suppress(OSError):  # The cache is not writable.
        return _fetch_into_directory(get_cache_directory("downloads"), download, urls, progress_callback)
    with translate_write_errors(Path(tempfile.gettempdir())):
        return _fetch_into_directory(_get_temporary_directory(), download, urls, progress_callback)


@cache
def _get_temporary_directory() -> Path:
    directory = tempfile.mkdtemp(prefix="hogwild-w2v-")
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    return Path(directory)


def _fetch_into_directory(
    directory: Path, download: DownloadSpec, urls: tuple[str, ...], progress_callback: ProgressCallback
) -> Path:
    import pooch

    failures = []
    for url in urls:
        redacted_url = re.sub(r"(?s)^(\w+://)?.*@", r"\1", url)  # Strip the user name and password.
        downloader = partial(_download_and_decompress, url, progress_callback)
        try:
            with _silence_logger(pooch.get_logger()):
                return Path(
                    pooch.retrieve(redacted_url, download.sha256, download.name, directory, downloader=downloader)
                )
        except InputError as error:
            failures.append(f"  {redacted_url}: {error}")
        except ValueError as error:
            if download.sha256 not in str(error):
                raise
            failures.append(f"  {redacted_url}: it serves another file, whose SHA-256 is not {download.sha256}")
    raise InputError("\n".join([f"Cannot download {download.name}:", *failures, download.failure_hint]))


@contextmanager
def _silence_logger(logger: logging.Logger) -> Iterator[None]:
    logger.addFilter(reject_record := lambda _: False)
    try:
        yield
    finally:
        logger.removeFilter(reject_record)


def _download_and_decompress(
    url: str, progress_callback: ProgressCallback, _redacted_url: str, target: str, _pooch: object
) -> None:
    """A pooch downloader. The built-in one has no retry policy, and would verify the archive instead of its content."""
    import requests

    with tempfile.TemporaryFile(dir=Path(target).parent) as archive, Path(target).open("wb") as file:
        try:
            _stream_response(url, archive, progress_callback)
        except requests.RequestException as error:
            raise InputError(_describe_request_error(error)) from None
        archive.seek(0)
        with translate_read_errors("the download"):
            for _, stream in iter_decompressed_streams(cast(BinaryIO, archive), url.rpartition("/")[2]):
                shutil.copyfileobj(stream, file)


def _stream_response(url: str, file: IO[bytes], progress_callback: ProgressCallback) -> None:
    import requests
    from requests.adapters import HTTPAdapter, Retry

    # Retry only on RETRY_STATUSES: after a connection error, the next URL is more likely to work.
    retry = Retry(
        MAX_RETRIES,
        connect=0,
        read=0,
        other=0,
        status_forcelist=RETRY_STATUSES,
        backoff_factor=BACKOFF_SECONDS,
        raise_on_status=False,
        respect_retry_after_header=False,
    )
    with requests.Session() as session:
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry))
        try:
            response = session.get(url, stream=True, timeout=(CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS))
        except OSError as error:  # A missing CA bundle raises a plain OSError, which is not a write error.
            raise InputError(_describe_request_error(error)) from None
        with response:
            response.raise_for_status()
            total_bytes = int(response.headers.get("content-length", 0)) or None
            for chunk in response.iter_content(1 << 18):
                file.write(chunk)
                progress_callback(
                    Progress("downloading", response.raw.tell() if total_bytes else file.tell(), total_bytes)
                )


def _describe_request_error(error: Exception) -> str:
    """Describe `error` without its own message, which may contain the URL with its password."""
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if re.search(r"CA certificate bundle|SSLError\((PermissionError|SSLError\(\d+, '\[X509)", str(error)):
        variable = next(filter(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")), None)
        bundle = f"{variable}={os.environ[variable]}" if variable else "certifi's CA bundle"
        return f"{bundle} is not a readable file of PEM certificates"
    if isinstance(error, requests.exceptions.SSLError):
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return "its certificate is not trusted. To trust your own authority, set REQUESTS_CA_BUNDLE to its file"
        return "no secure connection could be agreed. Does it serve https?"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "no connection"
    if isinstance(error, ValueError):
        return "not a valid http or https address. A password's special characters must be percent-encoded"
    return f"the transfer failed ({type(error).__name__})"
