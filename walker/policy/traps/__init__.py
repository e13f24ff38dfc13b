"""
Crawler traps: the parts of a site that lead on without giving anything new, such as calendars and filtered lists.

A page has content of its own if it has a block of text, a picture or a file that the crawl has not seen. Every
ordinary link on such a page is fetched. Any other link is suspect: it waits, in a group named after its first folder.
A group is left when `ledger.PATIENCE` of its fetches in a row have brought nothing new. ``--allow-loop`` exempts URLs.

`observations` reduces a page to what matters here, `novelty` says whether that is new, `ledger` applies the rule, and
`plugin` connects it to a crawl.
"""

#: How the keys begin of the facts that hold observations. A stored crawl has one for each page.
TRAP_FACT = "trap "
