"""`corpusmill export`: what the loaders give, written out for those who do not import them."""
