"""From config to jobs and store paths. Rules import this, so it loads no heavy library."""
