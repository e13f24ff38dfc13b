"""
The crawl engine. Read it in this order:

::

    state.py       the life cycle
    sender.py      the public class, which builds the parts below
    crawl.py       the loop that leases URLs from the frontier
    visitor.py     one leased URL, from its request to its record
    admission.py   which links are queued
    targets.py     the URLs that the user gave
    fetching/      making a request politely
    plugins/       calling plugins safely
    parsing/       where and when a page is parsed
"""
