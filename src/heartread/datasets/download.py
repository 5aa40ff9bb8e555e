"""Download a public database, with retries, and verify it against its published checksums.

pooch is not used: it overwrites files that the user has edited, retries a 404, opens a connection
for each file, and leaves each file readable by its owner alone.
"""

import hashlib
import re
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path, PurePosixPath
from threading import Event

import requests
from tenacity import (
    Retrying,
    retry_if_exception,
    sleep_using_event,
    stop_after_attempt,
    wait_exponential,
)

from heartread.datasets.catalog import DATABASES, PHYSIONET, Database
from heartread.datasets.challenge2015 import cut_not_ecg
from heartread.errors import InputError
from heartread.files import replacing

_CONNECTION_COUNT = 4
_TIMEOUT_S = 60
_MAX_ATTEMPTS = 5
_INITIAL_BACKOFF_S = 1.0
_MAX_FAILED_FILES = 10
_TRANSIENT_STATUS_CODES = (408, 429, 500, 502, 503, 504)
_CHECKSUM_LINE = re.compile(r"^([0-9a-f]{64}) [ *]?(?:\./)?(\S+)\s*$", re.MULTILINE)
_SAFE_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")


def download_database(
    name: str,
    data_directory: Path,
    mirror: str = PHYSIONET,
    on_progress: Callable[[int, int], None] | None = None,
) -> Path:
    """Download the files of a database that are missing from `data_directory / name`.

    Args:
        name: A key of `DATABASES`.
        data_directory: Parent of the database's directory; created if missing.
        mirror: Base URL of a server with PhysioNet's directory layout.
        on_progress: Called after each file with the processed and total file counts.

    Returns:
        The database's directory.

    Raises:
        InputError: A file could not be downloaded, or an existing one fails its checksum.
            Completed files are kept, so a second call resumes.

    Example:
        >>> download_database("mitdb", Path("data"))  # doctest: +SKIP
    """
    database, output_directory = DATABASES[name], data_directory / name
    if database.cut_from:
        source = download_database(database.cut_from, data_directory, mirror, on_progress)
        cut_not_ecg(sorted(source.glob("*.hea")), output_directory)
        return output_directory
    client = _Client(f"{mirror.rstrip('/')}/{database.location}")
    errors: list[InputError] = []

    def download_file(path: str) -> None:
        target = output_directory / (PurePosixPath(path).name if database.flat else path)
        try:
            client.save_file(path, target, checksums[path])
        except InputError as error:
            errors.append(error)

    # The client closes first, so that an interrupt cancels the retries that the pool waits for.
    with ThreadPoolExecutor(_CONNECTION_COUNT) as pool, closing(client):
        checksums = _fetch_checksums(client, database)
        downloads = pool.map(download_file, checksums, buffersize=16 * _CONNECTION_COUNT)
        for processed_count, _ in enumerate(downloads, 1):
            if on_progress:
                on_progress(processed_count, len(checksums))
            if len(errors) >= _MAX_FAILED_FILES:
                break
    if errors:
        raise InputError(
            f"{len(errors):,} of {len(checksums):,} files failed. First error: {errors[0]} "
            "Run the command again to resume."
        )
    return output_directory


class _Client:
    """An HTTP client for the files under `base_url` that retries transient failures."""

    def __init__(self, base_url: str) -> None:
        self.base_url = base_url
        self._session = requests.Session()
        self._closed = Event()

    def close(self) -> None:
        """Cancel pending requests and retries."""
        self._closed.set()
        self._session.close()

    def fetch_content(self, path: str, sha256: str | None = None) -> bytes:
        """Return the body at `path`, verified against `sha256` if that is given."""
        retrying = Retrying(
            sleep=sleep_using_event(self._closed),
            stop=stop_after_attempt(_MAX_ATTEMPTS),
            wait=wait_exponential(_INITIAL_BACKOFF_S),
            retry=retry_if_exception(_is_transient),
            reraise=True,
        )
        return retrying(self._fetch_once, path, sha256)

    def save_file(self, path: str, target: Path, sha256: str | None) -> None:
        """Download `path` to `target`. An existing `target` is verified, and never replaced."""
        if target.exists():
            if not _matches_checksum(target.read_bytes(), sha256):
                raise InputError(f"{target} differs from the published file; move it elsewhere.")
            return
        try:
            content = self.fetch_content(path, sha256)
        except requests.RequestException as error:
            raise InputError(f"cannot download {self.base_url}/{path} ({error}).") from error
        with replacing(target) as temporary_path:
            temporary_path.write_bytes(content)

    def _fetch_once(self, path: str, sha256: str | None) -> bytes:
        if self._closed.is_set():
            raise CancelledError
        response = self._session.get(f"{self.base_url}/{path}", timeout=_TIMEOUT_S)
        if not response.ok:
            raise requests.HTTPError(f"HTTP {response.status_code}", response=response)
        if not _matches_checksum(response.content, sha256):
            raise _ChecksumError(f"its SHA-256 checksum is not {sha256}")
        return response.content


class _ChecksumError(requests.RequestException):
    """A response body does not match its published checksum."""


def _matches_checksum(content: bytes, sha256: str | None) -> bool:
    return sha256 is None or hashlib.sha256(content).hexdigest() == sha256


def _is_transient(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in _TRANSIENT_STATUS_CODES
    truncated = requests.exceptions.ChunkedEncodingError
    return isinstance(
        error, requests.ConnectionError | requests.Timeout | truncated | _ChecksumError
    )


def _fetch_checksums(client: _Client, database: Database) -> dict[str, str | None]:
    """Return the SHA-256 checksum of each required file, by its path under `client.base_url`."""
    for list_path in database.checksum_lists:
        url = f"{client.base_url}/{list_path}"
        try:
            text = client.fetch_content(list_path).decode(errors="replace")
            break
        except requests.RequestException as error:
            if _is_transient(error) or list_path == database.checksum_lists[-1]:
                raise InputError(
                    f"cannot download {url} ({error}). Check the connection and --mirror."
                ) from error
    prefix = list_path.removesuffix(PurePosixPath(list_path).name)
    listed = {prefix + path: sha256 for sha256, path in _CHECKSUM_LINE.findall(text)}
    required = {path: listed[path] for path in listed if re.fullmatch(database.files, path)}
    if not required or not all(map(_SAFE_PATH.fullmatch, required)):
        raise InputError(f"{url} is no file list of {database.title}. Check --mirror.")
    return {path: listed.get(path) for path in (*database.label_files, *required)}
