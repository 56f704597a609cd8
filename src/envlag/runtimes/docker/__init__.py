"""The `docker` and `podman` runtimes: a lock is an image, and a trial is a container."""
