"""Lock -> files on the host, which become an image's layers or a folder."""
