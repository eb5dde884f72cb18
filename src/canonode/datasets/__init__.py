"""Named data sets, and the demo's shop."""
