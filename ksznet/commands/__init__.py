"""One thin module a command: settings in, one call to the layers below, files out."""
