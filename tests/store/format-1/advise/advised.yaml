format: 1
python: '3.11'
as_of: 2026-12-20
env:
  MODE: fast
