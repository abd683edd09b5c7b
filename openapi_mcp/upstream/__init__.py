"""From arguments to a request, through a sender, and from the response to a result."""
