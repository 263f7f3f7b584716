"""The fast path for byte-level BPE. `path.py` has its steps in order."""
