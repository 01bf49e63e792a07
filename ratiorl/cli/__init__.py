"""Arguments in, library calls, text out."""
