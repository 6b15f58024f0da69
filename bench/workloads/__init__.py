"""One module for each feature. Every module here is loaded."""
