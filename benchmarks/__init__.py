"""advcli against its peers. `make bench` runs all rows; `make bench ROWS="pgd fgsm"` runs some."""
