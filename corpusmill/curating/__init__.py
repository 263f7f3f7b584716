"""Cleaning, filtering and de-duplicating articles."""
