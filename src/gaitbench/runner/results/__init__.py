"""Working with stored results: finding, comparing, withdrawing, exporting and serving them."""
