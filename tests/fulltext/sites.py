from tests.support.crawling import HOME, onReactor, webOf
from walker import CrawlFile, Settings, WalkerSender
from walker.fulltext.search import search


def page(title, body="", head=""):
    return f"<!doctype html><html><head><title>{title}</title>{head}</head><body>{body}</body></html>"


def stored(pages, path="site.db", targets=None, refresh=False, keepText=True, **settings):
    """Crawl `pages` into a file. Unless `targets` are given, every page is one."""
    targets = targets or [HOME + key[1:] if key.startswith("/") else key for key in pages]

    def main(reactor):
        web = webOf(pages)
        web.clock = reactor
        store = CrawlFile(path, refresh=refresh, keepText=keepText)
        return WalkerSender(reactor, targets, collector=web, frontier=store, settings=Settings(**settings)).run()

    onReactor(main)
    return path


def found(words, path="site.db", **more):
    """The paths of the results, with their anchors."""
    return [match.url.removeprefix(HOME[:-1]) for match in search(path, words, **more)]


def highlighted(words, path="site.db"):
    return [text for text, isMatch in search(path, words).results[0].pieces() if isMatch]
