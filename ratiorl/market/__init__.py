"""Price history, trade accounting, and the market as a CAMDP."""
