"""From options, however they were given, to a sender that is ready to start."""
