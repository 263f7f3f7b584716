"""Scripts that run in environments of their own."""
