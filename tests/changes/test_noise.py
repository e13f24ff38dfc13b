"""On pages that mix several kinds of noise, one planted edit is reported, and nothing else is."""

import os
import random
import time

import pytest

from tests.support.crawling import HOME, walk, webOf
from walker import CrawlFile, diff

WORDS = """garden river stone window market winter bridge copper lantern orchard harbour meadow engine letter pepper
candle forest ladder mirror pocket saddle timber valley wagon basket cellar dragon feather glacier hammer""".split()  # noqa: SIM905
PAGES = 12
NOISES = (
    *("token", "clock", "counter", "suggestions", "recent", "trail", "quotation", "shuffled", "banner", "nonce"),
    *("sponsor", "live", "age"),
)
#: For each part that may be edited: the facet that shows it, what it was, and what it becomes.
EDITS = {
    "price": ("text", "25", "35"),
    "fare": ("text", "117.50", "987.50"),
    "stock": ("text", "In stock", "Discontinued"),
    "item": ("text", "Zinc", "Tin"),
    "cell": ("text", "700", "800"),
    "phone": ("text", "555-0100", "555-0199"),
    "extra": ("text", "", "<p>We have moved</p>"),
    "notice": ("text", "<p>Closed on Sundays</p>", ""),
    "button": ("text", "Unavailable", "Buy"),
    "title": ("title", "Shop", "Store"),
    "description": ("description", "tea", "coffee"),
    "photo": ("picture", "cedar", "chair"),
    "alt": ("label", "Front", "Back"),
    "manual": ("link", "first", "second"),
    "author": ("metadata", "Anna", "Berta"),
}


def prose(seed, count):
    return " ".join(random.Random(seed).choices(WORDS, k=count)).capitalize()


class Shop:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.noises = set(chance.sample(NOISES, chance.randint(2, 5)))
        self.edited, self.part = chance.randrange(PAGES), chance.choice(sorted(EDITS))
        self.wrapper = chance.choice(["main", "article", "div"])
        self.hits = 0

    def crawl(self, startedAt, *, isEdited):
        self.seen, self.isEdited = [], isEdited
        order = random.Random(startedAt).sample(range(PAGES), PAGES)
        pages = {f"/p/{number}": lambda visit, number=number: self.page(number) for number in range(PAGES)}
        self.web = webOf(pages | {"/": "".join(f"<a href=/p/{number}></a>" for number in order), "*": ""})
        self.web.clock.advance(startedAt)
        walk(self.web, frontier=CrawlFile("crawl.db", refresh=True))

    def card(self, number):
        link = f"<a href=/p/{number}>{prose(number + 99, 3)}</a>"
        stock = "<p class=yes>In stock" if number % 5 else "<p class=no>Sold out"
        picture = f"<img src=//far.test/{number}.jpg alt='{prose(number + 99, 3)}'>"
        offer = f"<p>£{5 + number * 7}{stock}</p><button>Add</button>"
        return f"<li><article class=pod>{picture}<h3>{link}</h3>{offer}</article>"

    def noise(self, number):
        chance, now = self.chance, self.web.clock.seconds()
        self.hits += 1
        seen = [each for each in self.seen if each != number]
        self.seen = [*seen, number]
        links = [f"<a href=/p/{each}>{prose(each + 99, 3)}</a>" for each in range(PAGES)]
        every = {
            "token": f"Request {chance.getrandbits(64):016x} done.",
            "clock": time.strftime("at %H:%M:%S", time.gmtime(now)),
            "counter": f"<p>Visitors: {self.hits}",
            "suggestions": "<h2>You may like</h2><ul><li>" + "<li>".join(chance.sample(links, 3)) + "</ul>",
            "recent": f"<h2>Recently viewed</h2><ul>{''.join(map(self.card, seen[::-1][:4]))}</ul>" if seen else "",
            "trail": f"<div class=trail>Trail: {' • '.join(links[each] for each in self.seen[-4:])}</div>",
            "quotation": f"<p>{prose(chance.random(), chance.randint(5, 9))}.</p>",
            "banner": f"<img src=//far.test/ads/{chance.getrandbits(20)}.png>",
            "nonce": f"<a href=//far.test/share?page={number}&key={chance.getrandbits(64):016x}>Share</a>",
            "sponsor": f"<li>{prose(chance.random(), 2)}",
            "live": f"<td>{chance.randrange(10**6)}",
            "age": f"<p>Listed {int((now - 1.69e9) // 86400)} days ago",
        }
        return dict.fromkeys(NOISES, "") | {name: markup for name, markup in every.items() if name in self.noises}

    def page(self, number):
        isEdited = self.isEdited and number == self.edited
        parts = {name: new if isEdited and name == self.part else old for name, (_, old, new) in EDITS.items()}
        items = [f"<li>{each} handle" for each in (parts["item"], "Brass", "Steel", "Oaken", "Ivory")]
        if "shuffled" in self.noises:
            self.chance.shuffle(items)
        return """<title>{name} - {title}</title><meta name=description content="We sell {description}">
            <meta property=og:author content={author}><nav><a href=/>Home</a></nav>{trail}
            <{wrapper}><h1>{name}</h1><p>{about}.</p>{notice}{quotation}{extra}<p>Delivery costs {price} euros. {token}
            <p>Fare {clock}: {fare} EUR</p><img src="//far.test/image?url={photo}.jpg" alt="{alt} view">{banner}
            <ul>{sponsor}<li>{stock}<li>Two years of warranty</ul><table><tr><td>Weight{live}<td>{cell}</table>{age}
            <p>Read <a href=//far.test/{manual}>the manual</a> {nonce}</p><button>{button}</button>
            <h2>Handles</h2><ul>{items}</ul>{suggestions}{recent}</{wrapper}>
            <footer>{counter}<p>Call {phone}</footer>""".format(
            name=prose(number + 99, 3),
            about=prose(number, 40),
            wrapper=self.wrapper,
            items="".join(items),
            **parts,
            **self.noise(number),
        )


@pytest.mark.parametrize("seed", range(int(os.environ.get("WALKER_SEEDS", 15))))
def test_onePlantedEditAmongNoise(seed):
    shop = Shop(seed)
    shop.crawl(1.7e9, isEdited=False)
    shop.crawl(1.7e9 + 200_003, isEdited=True)
    changes, (what, old, new) = diff("crawl.db"), EDITS[shop.part]
    found = {url: [(edit.what, edit.old, edit.new) for edit in edits] for url, edits in changes.details.items()}
    case = sorted(shop.noises), shop.part, shop.wrapper, found
    assert (list(found), changes.shared) == ([f"{HOME}p/{shop.edited}"], []), case
    [edits] = found.values()
    facets, gone, come = (" ".join(column) for column in zip(*edits, strict=True))
    assert set(facets.split()) == {what}, case
    for planted, shown in ((old, gone), (new, come)):
        assert planted.removeprefix("<p>").removesuffix("</p>") in shown, case
        assert len(shown.split()) <= len(planted.split()) + 1, case
