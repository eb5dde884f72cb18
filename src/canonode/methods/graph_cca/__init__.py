"""The default method: the CCA objective in closed form."""
