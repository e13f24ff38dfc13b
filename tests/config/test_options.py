from pathlib import Path

import pytest

from walker.cli.main import main
from walker.config.arguments import readOptions
from walker.config.plan import Plan
from walker.config.urlfile import readURLs
from walker.errors import UsageError

URL = "http://127.0.0.1:1/"
URLS = ["https://a.test/", "http://b.test/caf%C3%A9?x=1,2"]
FILES = {
    "typo.toml": "max_depth = 1",
    "type.toml": "assets = 'yes'",
    "broken.toml": "scope = host",
    "bad.txt": "a.test\nnot a url",
    "empty.txt": "# nothing",
    "syntax.py": "def",
    "plain.py": "class Plain: pass",
}


def plan(*arguments):
    return Plan(*readOptions("walker crawl", "", arguments))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "give a URL"),
        ("ftp://a.test/", "ftp://a.test/"),
        ("http://user:secret@[", "not a valid URL"),
        (f"{URL} --max-dep 1", "--max-dep: did you mean --max-depth?"),
        (f"{URL} --format csv", "as in -o pages.csv"),
        (f"{URL} --depth 1", "did you mean --max-depth?"),
        (f"{URL} --limit 1", "did you mean --max-pages?"),
        (f"{URL} --baseline a.json", "it is for `walker check`"),
        (f"{URL} --auht=user:secret", "--auht"),
        (f"{URL} --listen 8080", "--listen: it is for `twistd walker`"),
        (f"{URL} --max-depth", "--max-depth"),
        (f"{URL} --max-pages 0", "--max-pages must be"),
        (f"{URL} --timeout soon", "--timeout expects a time"),
        (f"{URL} --max-size 1XB", "--max-size expects a size"),
        (f"{URL} --scope site", "--scope must be one of"),
        (f"{URL} --exclude (", "--exclude '(' is not a regular expression"),
        (f"{URL} --header secret", "--header expects"),
        (f"{URL} --auth secret", "--auth must be USER:PASSWORD"),
        (f"{URL} --auth ${{UNSET_VARIABLE}}", "UNSET_VARIABLE"),
        (f"{URL} --proxy socks5://user:secret@a.test", "must be an HTTP proxy"),
        (f"{URL} --cookies missing.txt", "missing.txt"),
        (f"{URL} --fields lnks", "'lnks'"),
        (f"{URL} --refresh", "--refresh needs --store"),
        (f"{URL} --warc no/folder.warc", "there is no folder"),
        (f"{URL} --store out.jsonl", "--store would overwrite --output"),
        (f"{URL} --config typo.toml", "'max_depth': did you mean max-depth?"),
        (f"{URL} --config type.toml", "assets expects true or false"),
        (f"{URL} --config broken.toml", "line 1"),
        ("--urls bad.txt", "bad.txt, line 2"),
        ("--urls empty.txt", "no URL"),
        (f"{URL} --plugin absent", "--plugin absent: no such plugin"),
        (f"{URL} --plugin absent.py:A", "there is no file"),
        (f"{URL} --plugin syntax.py:A", "SyntaxError"),
        (f"{URL} --plugin plain.py:Plane", "did you mean Plain?"),
        (f"{URL} --plugin plain.py:Plain", "provides no interface"),
    ],
)
def test_aMistakeIsOneLineThatNamesIt(arguments, words, capsys):
    for name, text in {**FILES, "out.jsonl": "precious"}.items():
        Path(name).write_text(text)
    assert main(["crawl", "--output", "out.jsonl", *arguments.split()]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
    assert "secret" not in line
    assert Path("out.jsonl").read_text() == "precious"


def test_timesAndSizes():
    settings = plan(URL, "--max-time", "5m", "--delay", "250ms", "--timeout", "1.5", "--max-size", "10MiB").settings
    assert (settings.maxTime, settings.delay, settings.timeout, settings.maxSize) == (300, 0.25, 1.5, 10 * 2**20)
    assert plan(URL, "--max-size", "10MB").settings.maxSize == 10**7


def test_theCommandLineWinsOverTheConfigFile(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "k")
    Path("etc").mkdir()
    Path("etc/walker.toml").write_text(
        'urls = ["a.test"]\nmax-depth = 2\ndelay = 0.5\nassets = true\nexclude = ["x"]\noutput = "out.csv"\n'
        'skip-extensions = "zip, pdf"\n[header]\nX-Key = "${KEY}"',
        encoding="utf-8-sig",
    )
    made = plan("--config", "etc/walker.toml")
    assert (made.targets, made.options["output"]) == (["https://a.test/"], str(tmp_path / "etc/out.csv"))
    settings = made.settings
    assert (settings.maxDepth, settings.delay, settings.skipExtensions, settings.headers) == (
        2,
        0.5,
        ("zip", "pdf"),
        {"X-Key": "k"},
    )
    made = plan("--max-depth", "3", URL, "--config", "etc/walker.toml", "--no-assets", "--exclude", "y")
    assert (made.targets, made.settings.maxDepth, made.settings.assets, made.settings.exclude) == (
        [URL],
        3,
        False,
        ("y",),
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "a.test\nhttp://b.test/café?x=1,2#part\n",
        "# sites\r\n\r\n  a.test \t\r\n\xa0http://b.test/café?x=1,2  # the second\r\n",
        "\"a.test\",\r'http://b.test/café?x=1,2'",
        "URL\n“a.test”\nhttp://b.test/café?x=1,2\tchecked\n;;\n",
    ],
)
def test_aURLFileReadsTheSameHoweverItWasSaved(text, encoding):
    Path("urls.txt").write_bytes(text.encode(encoding))
    assert readURLs("urls.txt") == URLS


def test_twoURLsOnALineAreNotTakenForOne():
    Path("urls.txt").write_text("http://a.test/ http://b.test/")
    with pytest.raises(UsageError, match="line 1"):
        readURLs("urls.txt")
