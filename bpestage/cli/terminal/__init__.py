"""What people see of the workflow: a run as it goes, its summary, and its status."""
