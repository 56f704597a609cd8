"""Tonight's packages against the accepted ones, cell by cell."""
