"""The map that uses other processes."""

import os
import sys

import pytest

from walker._util import processes
from walker._util.processes import mapInProcesses

PARENT = "WALKER_TEST_PARENT"


@pytest.fixture(autouse=True)
def twoCores(monkeypatch):
    monkeypatch.setattr(processes, "usableCores", lambda: 2)
    monkeypatch.setenv(PARENT, str(os.getpid()))


def whoDoes(number):
    if number == "die" and os.environ[PARENT] != str(os.getpid()):
        os._exit(1)
    return os.getpid(), 1 / number if number != "die" else None


def mapped(arguments):
    results = list(mapInProcesses(whoDoes, enumerate(arguments), len(arguments)))
    assert [key for key, _ in results] == list(range(len(arguments)))
    return {pid for _, (pid, _) in results}, [value for _, (_, value) in results]


def test_manyItemsAreSharedOutAndComeBackInOrder():
    pids, values = mapped(range(1, 1001))
    assert values == [1 / number for number in range(1, 1001)]
    assert len(pids - {os.getpid()}) == 2
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_aFewStartNoProcess():
    assert mapped([1, 2]) == ({os.getpid()}, [1, 0.5])


def test_theWorkOfOneThatDiesIsDoneHere():
    pids, values = mapped([1] * 100 + ["die"] + [2] * 400)
    assert values == [1] * 100 + [None] + [0.5] * 400
    assert os.getpid() in pids


def test_theWorkIsDoneHereIfNoneCanStart(monkeypatch):
    monkeypatch.setattr(sys, "executable", "/nowhere")
    assert mapped([1] * 500) == ({os.getpid()}, [1] * 500)


def test_anExceptionIsRaisedHere():
    with pytest.raises(ZeroDivisionError):
        mapped([1] * 500 + [0])
