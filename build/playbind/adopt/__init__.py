"""Move in and out: import, export, connect and packages."""
