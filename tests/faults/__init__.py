"""Kills, power cuts, failing disks, damaged files and the soak. docs/internals/testing.md describes them."""
