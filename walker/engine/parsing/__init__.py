"""Where and when each page is parsed: on the reactor, in a thread or in another process."""
