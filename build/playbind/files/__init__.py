"""A project's files: read from the disk, an overlay or a git tree, and changed by one writer."""

from playbind.files.protocol import Disk, Edits, Files, Kind, read_regular, read_text, real_path, walk

__all__ = ["Disk", "Edits", "Files", "Kind", "read_regular", "read_text", "real_path", "walk"]
