"""Small tools that know nothing of crawling."""
