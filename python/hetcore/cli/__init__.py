"""The `hetcore` command: argument parsing and printing only."""

from hetcore.cli.app import main, run

__all__ = ["main", "run"]
