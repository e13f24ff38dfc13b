"""What to crawl, and when. No I/O, and no clock but the one passed in."""
