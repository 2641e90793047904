"""A pinned Unicode table, so that no upgrade changes an ID. The generator is in scripts/."""
