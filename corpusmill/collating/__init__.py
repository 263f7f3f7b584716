"""From a list of samples to one padded batch."""
