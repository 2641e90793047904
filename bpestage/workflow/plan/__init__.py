"""From a config to jobs. Rules import this, so it loads no heavy library."""
