"""Cost-aware MDPs and their learners. No finance, no pandas."""
