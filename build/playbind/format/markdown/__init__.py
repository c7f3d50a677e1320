"""Markdown by position: where blocks, comments and links lie in a text, and how to edit them.

mistune is loaded only for a text with a relative link, a comment, or unusual markup in a heading.
"""
