"""Reading a response: bytes to a `Document`, with its links, metadata, blocks and Markdown. It does no network I/O."""
