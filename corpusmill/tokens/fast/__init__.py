"""The stages of tokenizers as kernels, each of which does what its library's does."""
