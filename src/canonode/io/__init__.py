"""Files and foreign objects in; vectors and model files out."""
