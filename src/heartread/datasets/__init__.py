"""Public databases and users' folders as labelled examples, split by patient."""
