"""Tools, resources and prompts, and what their handlers are given and give back."""
