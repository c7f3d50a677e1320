"""Start, rename and split documents. Each verb returns edits, and `base.publish` writes them."""
