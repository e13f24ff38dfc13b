"""Pages to links and rules. No I/O."""
