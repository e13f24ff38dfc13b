"""
The state of a daemon's crawls, and the folder that keeps it across restarts.

A crawl's `JobState` is not stored. It follows from three independent facts in its `Record`::

    hold      has the user paused or stopped it?   PAUSED or STOPPED
    hasWork   is a run due or unfinished?          RUNNING
    error     did the last run fail?               FAILED, or else FINISHED

So work that arrives during a hold waits for its release, and nothing but the user ends a hold.
"""

from __future__ import annotations

import enum
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from twisted.logger import Logger

from walker._util.files import writeFile
from walker._util.jsontext import JSONObject
from walker.config.daemonoptions import checkedToken
from walker.config.options import OptionValues
from walker.errors import StoreError
from walker.store.sqlite.database import explained
from walker.store.sqlite.lock import WriterLock

#: The format of the folder. A change to `Record` needs the next number here, and a step in `_migrated`.
FORMAT_VERSION = 3

log = Logger("walker")


class JobState(enum.StrEnum):
    """The state of a crawl, as the API shows it."""

    RUNNING = enum.auto()
    #: It starts no request and its time limit stands still, but it keeps its place under the daemon's cap.
    PAUSED = enum.auto()
    #: The run found no more URLs, or reached a limit. A schedule goes on.
    FINISHED = enum.auto()
    #: The run and the schedule are on hold, and the queue is kept.
    STOPPED = enum.auto()
    #: The run could not go on. Its queue is kept, and a schedule goes on.
    FAILED = enum.auto()


@dataclass
class Record:
    """The options and state of one crawl, kept beside its crawl file. Times are seconds since the epoch."""

    id: str
    #: The targets that it was created with.
    urls: list[str]
    #: Values by long name, as `readMapping` gives them.
    options: OptionValues
    createdAt: float
    #: ``api``, or ``owner`` for the command line and the config file.
    source: str = "api"
    #: Whether it takes secrets or plugins from its owner that are not kept here.
    needsOwner: bool = False
    #: Targets that were added later.
    added: list[str] = field(default_factory=list)
    #: For one of the owner's crawls: the options changed through the API, and what the owner had for each.
    edits: OptionValues = field(default_factory=dict)
    overridden: OptionValues = field(default_factory=dict)
    #: Whether the options that decide which URLs are crawled have changed since the latest run began.
    isOutdated: bool = False

    hold: JobState | None = None
    hasWork: bool = True
    #: How the crawl file is next opened, as `CrawlFile` takes them. Both are cleared once it has been.
    refresh: bool = False
    restart: bool = False
    #: When the schedule was last changed or released. No earlier start is made up for.
    scheduledAt: float = 0.0

    startedAt: float | None = None
    endedAt: float | None = None
    #: The seconds that count against ``max-time``.
    timeUsed: float = 0.0
    ending: str | None = None
    error: str | None = None
    stats: JSONObject = field(default_factory=dict)
    #: A summary of each run, oldest first. It goes further back than the crawl file.
    history: list[JSONObject] = field(default_factory=list)

    #: Alerts that the webhook has not taken yet, oldest first.
    unsent: list[JSONObject] = field(default_factory=list)
    #: What the webhook has been told of the latest run, and the result of the last try.
    told: JSONObject = field(default_factory=dict)
    delivery: JSONObject | None = None

    def __post_init__(self) -> None:
        self.hold = self.hold and JobState(self.hold)

    @property
    def state(self) -> JobState:
        return self.hold or (JobState.RUNNING if self.hasWork else JobState.FAILED if self.error else JobState.FINISHED)

    def askForNewRun(self, *, restart: bool = False) -> None:
        """Ask for a run. Without `restart`, one that was cut off is finished instead, if its options still hold."""
        self.hasWork = self.refresh = True
        self.restart |= restart
        self.startedAt, self.timeUsed, self.stats = None, 0.0, {}


class StateFolder:
    """A daemon's folder, which only its user can read, since it holds passwords and private pages. Its calls block."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.tokenFile = self.path / "token"
        self.addressFile = self.path / "address"
        self.signedOutFile = self.path / "signed-out"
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
        """The token of the last start, so that its clients go on working, unless others could have read it."""
        with explained(str(self.tokenFile)):
            isPrivate = self.tokenFile.exists() and not self.tokenFile.stat().st_mode & 0o077
            token = self.tokenFile.read_text(errors="replace").strip() if isPrivate else ""
        if not token:
            token = secrets.token_urlsafe(32)
            writePrivately(self.tokenFile, token + "\n")
        return checkedToken(token, str(self.tokenFile))

    def fileOf(self, id: str, extension: str) -> Path:
        return self._crawls / f"{id}.{extension}"

    def records(self) -> Iterator[Record]:
        """Every crawl's record. One that is damaged is left where it is, and does not keep the others from running."""
        for file in self._crawls.glob("*.json"):
            try:
                record = Record(**_migrated(json.loads(file.read_text())))
                if record.id != file.stem or not record.urls:
                    raise ValueError("it is not the record of this crawl")
                yield record
            except (OSError, ValueError, TypeError) as error:
                log.error("Cannot read {file}, so its crawl is left out: {error}", file=file, error=error)

    def delete(self, id: str) -> None:
        with explained(str(self.fileOf(id, "*")), "delete"):
            self.fileOf(id, "json").unlink(missing_ok=True)
            for file in sorted(self._crawls.glob(f"{id}.*")):
                if file.is_dir():  # its search index
                    shutil.rmtree(file, ignore_errors=True)
                else:
                    file.unlink(missing_ok=True)

    def _upgrade(self) -> None:
        """Mark the folder with the current format, so that no older daemon takes its records for damaged ones."""
        file = self.path / "version"
        version = file.read_text(errors="replace").strip() if file.exists() else "1"  # format 1 has no such file
        if not (version.isdecimal() and len(version) < 10):
            raise StoreError(f"{file} is damaged: it should hold a number")
        if int(version) > FORMAT_VERSION:
            raise StoreError(
                f"{self.path} is from a newer walker (format {version}, and this reads {FORMAT_VERSION}): upgrade"
            )
        self._crawls.mkdir(0o700, exist_ok=True)
        self._crawls.chmod(0o700)  # a folder that was copied or restored may have lost its mode
        if int(version) != FORMAT_VERSION:
            writePrivately(file, f"{FORMAT_VERSION}\n")


def writePrivately(file: Path, text: str) -> None:
    writeFile(str(file), text, private=True)


def _migrated(fields: JSONObject) -> JSONObject:
    """A record's fields in the current format. Formats 1 and 2 store the state itself."""
    fields = dict(fields)
    fields.pop("failing", None)  # the crawl file has it
    if state := fields.pop("state", None):
        isCutOff = fields.get("ending") == "stopped" or fields.get("endedAt") is None
        fields["hold"] = state if state in ("paused", "stopped") else None
        fields["hasWork"] = state in ("running", "paused") or (state == "stopped" and isCutOff)
    return fields
