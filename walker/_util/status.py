"""The exit statuses of the commands and of ``twistd walker``."""

DONE = 0
HAS_FINDINGS = 1
WRONG_USAGE = 2
COULD_NOT_FINISH = 3
INTERRUPTED = 130
