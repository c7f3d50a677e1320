"""From bundles to the text that an agent gets: select, render and remember. It never reads the Markdown."""
