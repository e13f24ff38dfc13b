"""
The path of every request, whether it comes from the queue, the sign-in, a check, the browser or a plugin.

::

    Fetcher       asks the visit filters and robots.txt
    Downloader    makes one try, keeps the host's health, and decides whether to retry
    wrappers      conditional requests, the browser, the sign-in, plugins
    Throttle      waits for a turn on the host
    collector     sends it
"""
