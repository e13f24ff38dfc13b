"""Crawls of real applications from Debian's packages. ``make test-applications`` runs them."""
