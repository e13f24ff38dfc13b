"""The state folder: all that a daemon needs to go on after it was killed. Its calls block."""

from __future__ import annotations

import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from twisted.logger import Logger

from walker._util.jsontext import JSONObject
from walker.config.daemonoptions import checkedToken
from walker.config.options import OptionValues
from walker.daemon.state import State
from walker.errors import StoreError
from walker.store.sqlite.database import explained
from walker.store.sqlite.lock import WriterLock

#: The format of the folder. A new field of `Record` needs a default, and the next number here.
FORMAT_VERSION = 2

log = Logger("walker")


@dataclass
class Record:
    """The options and state of one crawl, kept beside its crawl file. Times are seconds since the epoch."""

    id: str
    urls: list[str]
    #: Values by long name, as `readMapping` gives them.
    options: OptionValues
    #: ``api``, or ``owner`` for the command line and the config file.
    source: str = "api"
    #: Whether it takes secrets or plugins from its owner that are not kept here.
    needsOwner: bool = False
    #: Targets that were added later.
    added: list[str] = field(default_factory=list)
    state: State = State.RUNNING
    #: Whether a new run is wanted, and not the rest of the last one.
    refresh: bool = False
    createdAt: float = 0.0
    startedAt: float | None = None
    endedAt: float | None = None
    ending: str | None = None
    error: str | None = None
    stats: JSONObject = field(default_factory=dict)
    #: What the last check failed, so that a summary can tell what is new.
    failing: list[str] = field(default_factory=list)
    #: Summaries that the webhook has not taken yet, oldest first.
    unsent: list[JSONObject] = field(default_factory=list)
    #: What the webhook has been told of the latest run, and the result of the last try.
    told: JSONObject = field(default_factory=dict)
    delivery: JSONObject | None = None
    #: For one of the owner's crawls: the options changed through the API, and what the owner had for each.
    edits: OptionValues = field(default_factory=dict)
    overridden: OptionValues = field(default_factory=dict)
    #: Whether the options that decide which URLs are crawled have changed since the latest run began.
    isOutdated: bool = False
    #: When the schedule was last changed or resumed. No earlier start is made up for.
    scheduledAt: float = 0.0
    #: A summary of each run, oldest first. It goes further back than the crawl file.
    history: list[JSONObject] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.state = State(self.state)


class StateFolder:
    """A daemon's folder. Only its owner can read it, since a crawl from the API may have been given a password."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.tokenFile = self.path / "token"
        self.addressFile = self.path / "address"
        self._crawls = self.path / "crawls"
        self._lock: WriterLock | None = None

    def open(self) -> None:
        if self._lock is None:
            with explained(str(self.path), "keep the daemon's state in"):
                self.path.mkdir(0o700, parents=True, exist_ok=True)
                try:
                    self._lock = WriterLock(str(self.path / "daemon"))
                except StoreError:
                    raise StoreError(f"another daemon is using {self.path}: give this one a --state-dir") from None
                try:
                    self._upgrade()
                except BaseException:
                    self.close()
                    raise

    def close(self) -> None:
        if self._lock:
            self.addressFile.unlink(missing_ok=True)
        self.unlock()

    def unlock(self) -> None:
        if self._lock:
            self._lock.release()
            self._lock = None

    def token(self) -> str:
        """The one from the last start, so that its clients go on working, unless others could have read it."""
        with explained(str(self.tokenFile)):
            isPrivate = self.tokenFile.exists() and not self.tokenFile.stat().st_mode & 0o077
            token = self.tokenFile.read_text(errors="replace").strip() if isPrivate else ""
        if not token:
            token = secrets.token_urlsafe(32)
            writePrivately(self.tokenFile, token + "\n")
        return checkedToken(token, str(self.tokenFile))

    def fileOf(self, id: str, ending: str) -> Path:
        return self._crawls / f"{id}.{ending}"

    def records(self) -> Iterator[Record]:
        """One that is damaged is left where it is, and does not keep the others from running."""
        for file in self._crawls.glob("*.json"):
            try:
                record = Record(**json.loads(file.read_text()))
                if record.id != file.stem or not record.urls:
                    raise ValueError("it is not the record of this crawl")
                yield record
            except (OSError, ValueError, TypeError) as error:
                log.error("Cannot read {file}, so its crawl is left out: {error}", file=file, error=error)

    def delete(self, id: str) -> None:
        with explained(str(self.fileOf(id, "*")), "delete"):
            self.fileOf(id, "json").unlink(missing_ok=True)
            for file in self._crawls.glob(f"{id}.*"):
                file.unlink(missing_ok=True)

    def _upgrade(self) -> None:
        """Mark the folder with the current format, so that no older daemon takes its records for damaged ones."""
        file = self.path / "version"
        version = file.read_text(errors="replace").strip() if file.exists() else None  # the first format had none
        if version is not None and not (version.isdecimal() and len(version) < 10):
            raise StoreError(f"{file} is damaged: it should hold a number")
        if int(version or 1) > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} is from a newer walker (format {version}, and this reads {FORMAT_VERSION}): upgrade"
            )
        self._crawls.mkdir(0o700, exist_ok=True)
        if version != str(FORMAT_VERSION):
            writePrivately(file, f"{FORMAT_VERSION}\n")


def writePrivately(file: Path, text: str) -> None:
    """Whatever cuts this short, the file holds the old text or the new."""
    draft = file.with_name(file.name + "-draft")
    with explained(str(file), "write"):
        draft.unlink(missing_ok=True)
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
