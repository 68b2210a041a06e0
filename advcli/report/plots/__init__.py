"""The plots. Each module describes its panels, and `figure` draws them."""
