"""What people type or paste, as text and as YAML that remembers its lines."""
