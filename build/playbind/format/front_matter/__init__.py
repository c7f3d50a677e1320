"""Front matter, read as people type it: `read.read_front_matter` is the way in."""
