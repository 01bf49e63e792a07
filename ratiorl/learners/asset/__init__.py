"""The default model: one policy for any asset."""
