"""One module a command: config in, files out. No other code sees the config."""
