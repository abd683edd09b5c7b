"""JSON Schema 2020-12: reading it, publishing it and holding arguments to it."""
