"""The zip file that takes results from one installation to another."""
