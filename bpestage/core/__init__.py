"""Plumbing that every other folder uses: errors, files, digests, options and the kernel compiler."""
