"""Where a row may move: the column rules, the norms, and the region that they give each row."""
