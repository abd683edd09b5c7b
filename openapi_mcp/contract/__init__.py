"""Checks of a document, of a change to it, and of the live API."""
