"""Markdown to a document, the table of keys, and the bundle's types."""
