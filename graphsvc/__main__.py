"""Runs the command line as `python -m graphsvc`."""

from graphsvc.cli.main import main

if __name__ == "__main__":
    main()
