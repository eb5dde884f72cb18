"""The products that cost the time, and the choice of device and precision."""
