"""`corpusmill build chat`: conversations, labelled by the model's own template.

`reader` and `shapes` give conversations. `template` renders them in the `sandbox`, and `turns`
finds each reply's prompt and text. `samples` has their ids and labels, and `records` packs those.
"""
