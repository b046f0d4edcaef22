"""Kills, power cuts, failing disks, damaged files and the soak. docs/reliability.md describes them."""
