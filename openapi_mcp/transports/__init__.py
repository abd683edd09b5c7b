"""HTTP, stdio and in process. They frame messages and decide nothing about them."""
