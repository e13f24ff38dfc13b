"""The built-in loop preventers. Losing a real page is worse than fetching a few hundred useless ones."""
