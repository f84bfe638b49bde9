"""`make bench`: each job beside its peer, in one run, on the same input and threads."""
