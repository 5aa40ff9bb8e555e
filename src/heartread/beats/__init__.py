"""The stages of the stream after conditioning: quality, QRS, AF and beat labels."""
