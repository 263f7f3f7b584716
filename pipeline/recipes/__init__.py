"""`corpusmill run`: a recipe is a list of ordinary builds, and the weights that mix them."""
