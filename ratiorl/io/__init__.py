"""Files and downloads."""
