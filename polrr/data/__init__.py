"""M-R triples on disk: finding, preparing, caching and augmenting them."""
