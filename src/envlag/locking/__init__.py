"""An environment as exact packages, and the cache that holds them."""
