"""Downloads from Yahoo Finance."""
