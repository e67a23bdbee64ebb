"""An algorithm's own code, run on symbols, which gives each step as a random affine map."""
