"""What `gaitbench new` copies."""
