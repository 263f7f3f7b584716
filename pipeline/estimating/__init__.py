"""`--dry_run`: what a build would give, from its own steps run on a sample of the input."""
