from pathlib import Path
from zipfile import ZipFile

import pytest

from walker.config.urlfile import readURLs
from walker.errors import UsageError

A, B = "https://site.test/a", "https://site.test/b"


def read(text, encoding="utf-8"):
    Path("urls.csv").write_bytes(text.encode(encoding))
    return readURLs("urls.csv")


@pytest.mark.parametrize(
    "text",
    [
        f"Top pages,Clicks,CTR\r\n{A},120,3.5%\r\n{B},7,1%\r\n",
        f"Häufigste Seiten;Klicks;CTR\n{A};120;3,5 %\n{B};7;1,0 %\n;;\n",
        f"Häufigste Seiten\n{A}\n{B}",
        f"sep=;\nURL;Last crawled\n{A};2026-01-02\n{B};2026-01-03\n",
        f"No.\tTitle\tLocation\n1\tOne, two\t{A}\n2\t\t{B}\nTotal\t\t\n",
        f'"Internal - All"\n"Canonical","Address","Title"\n"{B}","{A}","Two\nlines"\n"{B}","{B}",""\n',
        f"# ----\n# Pages, by views\n#\nPage,Views\n{A},3\n{B},2\nTotal,5\n",
        f"1,{A}\n2,{B}\n",
        f"{A},120,3.5%\n{B},7,1%\n",
        f"{A},Our first page\n{B},Another\n",
        f'"{A}",120\n"{B}",7\n',
        f"{A}\t120\n{B}\t7\n",
    ],
    ids=range(12),
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_aTableGivesItsColumnOfURLs(text, encoding):
    assert read(text, encoding) == [A, B]


@pytest.mark.parametrize("heading", ["", "URL\n"])
@pytest.mark.parametrize("urls", [[A + ",1,2"], [A + "?x=1,2", B + "?x=3,4"], [A + ",1", B], [A + ";v=1", B + ";v=2"]])
def test_aCommaInAListIsAPartOfTheURL(heading, urls):
    assert read(heading + "\n".join(urls)) == urls


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{A},120\n{B},7\n", "may be a table"),
        (f"From,To\n{A},{B}\n", "several columns"),
        (f"URL,Clicks\n{A},1\n{B},x,2\n", "line 3: it has more columns"),
        (f"URL,Clicks\n{A},1\nnothing,2\n", "line 3"),
    ],
)
def test_whatIsAmbiguousIsNamed(text, words):
    with pytest.raises(UsageError, match=words):
        read(text)


def test_aSearchConsolesArchive():
    with ZipFile("export.zip", "w") as archive:
        archive.writestr("Queries.csv", "Top queries,Clicks\nwalker,3\n")
        archive.writestr("Pages.csv", f"Top pages,Clicks\n{A},3\n")
    with ZipFile("book.xlsx", "w") as archive:
        archive.writestr("xl/workbook.xml", "")
    assert readURLs("export.zip") == [A]
    with pytest.raises(UsageError, match="save the sheet as CSV"):
        readURLs("book.xlsx")
