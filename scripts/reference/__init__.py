"""One module for each source that the reference is generated from. scripts/generate_reference.py runs them."""
