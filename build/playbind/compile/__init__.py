"""Documents to bundles, redoing only what changed."""
