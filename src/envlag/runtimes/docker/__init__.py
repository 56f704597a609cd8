"""The `docker` runtime: a lock is an image, and a trial is a container."""
