"""
Each page's title into PostgreSQL, losing none if the database goes down:

walker crawl URL --plugin 'into_postgresql.py:Titles=${DATABASE_URL}' --store crawl.db
"""

import psycopg
from twisted.internet.defer import DeferredLock
from twisted.internet.threads import deferToThread
from zope.interface import implementer

from walker.errors import RetryLater
from walker.interfaces import IDownloadEndHook, IItemHook, ILifecycle

CREATE = "CREATE TABLE IF NOT EXISTS titles (url text PRIMARY KEY, title text)"
# A crash between the database's commit and the crawl's repeats an item, so saving one twice must be harmless.
SAVE = "INSERT INTO titles VALUES (%(url)s, %(title)s) ON CONFLICT (url) DO UPDATE SET title = excluded.title"


@implementer(IDownloadEndHook, IItemHook, ILifecycle)
class Titles:
    def __init__(self, address):
        self.address = address
        self.connection = None
        self.lock = DeferredLock()

    def open(self, sender):
        return deferToThread(self.execute, CREATE)

    def close(self):
        self.connection.close()

    def notifyDownloadEnd(self, page):
        if page.title:
            page.emit({"url": page.url, "title": page.title})

    async def notifyItem(self, item, page):
        try:
            await self.lock.run(deferToThread, self.execute, SAVE, item)
        except psycopg.OperationalError as error:
            raise RetryLater from error

    def execute(self, sql, values=None):
        if self.connection is None or self.connection.closed:
            self.connection = psycopg.connect(self.address, autocommit=True, connect_timeout=5)
        self.connection.execute(sql, values)
