"""The same as `ksznet stack`."""

from ksznet.cli import main

if __name__ == "__main__":
    main("stack")
