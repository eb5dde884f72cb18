"""What the methods that train an encoder share."""
