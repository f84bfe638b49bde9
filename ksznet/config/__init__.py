"""The typed settings of every command, and how Hydra composes them. Nothing here loads a numerical library."""
