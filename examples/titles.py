"""Print each page's title, from `task.react`: python titles.py URL"""

import sys

from twisted.internet import task

from walker import Settings, WalkerSender


async def main(reactor, url):
    async for page in WalkerSender(reactor, [url], settings=Settings(maxDepth=3)).pages():
        print(page.url, repr(page.title))


task.react(main, sys.argv[1:])
