"""Normal forms, as the few edits that a text needs to be in one."""
