"""
Pages as a browser leaves them once their scripts have run.

Chromium has no network. Each request that it makes is paused, made by the crawl's own collector, and answered
from here, so whatever holds for the crawl holds for the browser. Playwright only starts Chromium and carries
DevTools messages, in a thread of its own. Every decision is taken on the reactor.
"""
