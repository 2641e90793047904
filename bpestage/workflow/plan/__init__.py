"""Turns a config into jobs. The rules import this folder, so it loads no heavy library."""
