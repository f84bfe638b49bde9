"""The same as `ksznet evaluate`."""

from ksznet.cli import main

if __name__ == "__main__":
    main("evaluate")
