"""`python -m hetcore` is the `hetcore` command."""

from hetcore.cli import main

main()
