"""Reading tables that are larger than memory."""
