"""A file is replaced whole or not at all, and a stream is written as it is."""

import os
import stat
import sys
import threading

import pytest

from tests.support.processes import run
from walker._util.files import checkWritable, isPrivate, writeFile
from walker.errors import UsageError, WalkerError
from walker.outputs.text import csvLine, jsonLine, withoutControls


def modeOf(path):
    return stat.S_IMODE(os.stat(path).st_mode)


@pytest.fixture
def old(tmp_path):
    (file := tmp_path / "report").write_text("old")
    file.chmod(0o640)
    return file


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError(28, "full"), WalkerError)]
)
def test_aFailureLeavesTheOldFileAndNoDraft(old, error, raised):
    def pieces():
        yield "new" * 100_000
        raise error

    with pytest.raises(raised):
        writeFile(old, pieces())
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_aLinkIsFollowedAndPermissionsAreKept(old):
    (link := old.with_name("link")).symlink_to(old)
    writeFile(link, ["é", b"!"])
    assert link.is_symlink()
    assert (old.read_text(), modeOf(old), isPrivate(old)) == ("é!", 0o640, False)


def test_aPrivateFileIsPrivateWhileItIsWritten(old):
    def pieces():
        yield "".join(f"{modeOf(each):o}" for each in old.parent.glob("*.tmp"))

    writeFile(old, pieces(), private=True)
    assert (old.read_text(), modeOf(old), isPrivate(old)) == ("600", 0o600, True)


def test_aFileThatCannotBeRenamedOverIsWrittenInPlace(old, monkeypatch):
    def busy(*_):
        raise OSError(16, "Device or resource busy")

    monkeypatch.setattr(os, "replace", busy)
    writeFile(old, "new")
    assert [each.read_text() for each in old.parent.iterdir()] == ["new"]


def test_theLongestNameCanBeWritten(tmp_path):
    writeFile(file := tmp_path / ("é" * 127), "new")
    assert file.read_text() == "new"


def test_aFIFOStaysOne(tmp_path):
    os.mkfifo(fifo := tmp_path / "pipe")
    writer = threading.Thread(target=writeFile, args=(fifo, "new"))
    writer.start()
    assert fifo.read_text() == "new"
    writer.join()
    assert fifo.is_fifo()


def test_standardOutputIsAppendedTo(old):
    code = "from walker._util.files import writeFile\nfor name in '-', '/dev/stdout', '/dev/fd/1': writeFile(name, '!')"
    run("sh", "-c", '"$0" -c "$1" >> "$2"', sys.executable, code, str(old))
    assert old.read_text() == "old!!!"


def test_aNeededFileIsRefusedUnderAnyName(old):
    os.link(old, other := old.with_name("other"))
    with pytest.raises(UsageError, match="--output would overwrite"):
        checkWritable("--output", str(other), [None, str(old)])
    with pytest.raises(UsageError, match="it must be a file"):
        checkWritable("--store", "/dev/null", mustBeFile=True)
    checkWritable("--output", "/dev/null", ["/dev/null"])


def test_noFormatCarriesAControlCharacter():
    assert (
        withoutControls("a\x1b[2J\0\x7f\x9b\u202eb\r\nc\u2028d\te\ud800")
        == "a\ufffd[2J\ufffd\ufffd\ufffdb\nc\nd\te\ufffd"
    )
    assert jsonLine("\x7f") + jsonLine("é\x1b\x9b\u202e") == '"\\u007f"\n"é\\u001b\\u009b\\u202e"\n'
    assert csvLine(["\u202e=1", ["\x9b"]]) == '"\'=1","[""\ufffd""]"\r\n'
