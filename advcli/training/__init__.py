"""The α-mixed objective and its optimisers."""
