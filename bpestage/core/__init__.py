"""Plumbing for every other folder: errors, files, digests, options and the kernel compiler."""
