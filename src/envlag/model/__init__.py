"""The project's words as frozen, validated types."""
