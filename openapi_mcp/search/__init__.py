"""Search mode: ranking operations for a question, and the four tools that stand for them all."""
