"""The same as `ksznet train`."""

from ksznet.cli import main

if __name__ == "__main__":
    main("train")
