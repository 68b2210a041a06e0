"""advcli against its peers. `make bench` runs all rows but `eran`; `make bench ROWS="pgd fgsm"` runs some."""
