"""How two versions of a page differ. No I/O."""
