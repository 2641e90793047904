"""The release number, which manifests record."""

VERSION = "0.2.0"
