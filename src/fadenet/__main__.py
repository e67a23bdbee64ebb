"""`python -m fadenet`."""

from fadenet.cli import main

main()
