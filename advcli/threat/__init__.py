"""Where a row may move. Nothing outside this package branches on the norm."""
