"""Map geometry, filters and per-object measurements."""
