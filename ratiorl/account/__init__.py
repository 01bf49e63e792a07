"""Holdings in, orders out."""
