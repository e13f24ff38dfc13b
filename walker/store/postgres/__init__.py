"""
One crawl across many machines, on PostgreSQL.

A worker gathers what its engine asks for in one turn of the reactor, and sends it as one call of a stored
procedure, which commits before it answers. So a worker that dies or is suspended never holds a lock, and
the database's clock decides every turn. The first migration has the rules of locking.
"""
