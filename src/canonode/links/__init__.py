"""Hiding, scoring and ranking links."""
