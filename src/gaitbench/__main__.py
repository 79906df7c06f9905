"""`python -m gaitbench`."""

from .cli import main

main()
