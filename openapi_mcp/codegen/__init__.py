"""Catalogues as a Python module, and such a module read back without running it."""
