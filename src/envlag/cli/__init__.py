"""Tasks, progress, tables and exit codes. Nothing else prints or exits."""
