"""The HTML page that shows whether the vectors are good, and lets a reader explore them."""
