"""Result folders: publish, read, compare and merge them."""
