"""The formats. Empty on purpose: a hook loads some of them, and must not load Pydantic."""
