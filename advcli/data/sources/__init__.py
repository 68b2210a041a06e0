"""Data that need no parsing: the built-in sets, .npz archives, and arrays and frames in memory."""
