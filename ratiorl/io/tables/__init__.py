"""The table reader: any file as dated numbers."""
