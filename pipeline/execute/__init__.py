"""The two ways to carry out a build's plan, which give the same bytes."""
