"""Who is calling, from where, and what they may list and call."""
