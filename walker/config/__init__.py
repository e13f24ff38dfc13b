"""Options and config files, and the sender that they describe."""
