"""A made shop, as examples/shop.py expects it. Each product's price comes from a POST to /api/price."""

from benchmarks.support.sites import CACHE

PER_LISTING = 20
_MENU = "".join(f'<li><a href="/about/{number}.html">Department {number}</a></li>' for number in range(40))
_PROSE = "<p>It is made to last, and comes in a box that can be used again. Returns are free for a month.</p>" * 60


def _framed(title, main):
    return f"<!doctype html><title>{title}</title><nav><ul>{_MENU}</ul></nav><main>{main}</main>"


def shopPages(products):
    """Each page's HTML by its path."""
    pages = {}
    for start in range(0, products, PER_LISTING):
        ranks = range(start, min(start + PER_LISTING, products))
        cards = [
            f'<a class="product" data-rank="{n}" href="/item/{n}.html"><img src="/{n}.jpg">Item</a>' for n in ranks
        ]
        onward = f'<a class="next" href="/list/{ranks.stop}.html">Next</a>' if ranks.stop < products else ""
        pages[f"/list/{start}.html" if start else "/index.html"] = _framed("All items", "".join(cards) + onward)
        for n in ranks:
            pages[f"/item/{n}.html"] = _framed(n, f'<h1 class="name">Item {n}</h1><p class="sku">{n}</p>{_PROSE}')
    return pages


def madeShop(products):
    root = CACHE / f"shop-{products}"
    if not (root / "index.html").exists():
        for path, html in reversed(shopPages(products).items()):
            (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
            (root / path[1:]).write_text(html)
    return root
