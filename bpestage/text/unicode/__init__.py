"""One pinned Unicode table, so that no upgrade moves an ID. scripts/ has what made it."""
