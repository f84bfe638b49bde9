"""Files: tables, maps, shards and checkpoints. Units and frames are converted here."""
