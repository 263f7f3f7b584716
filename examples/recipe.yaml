# corpusmill run examples/recipe.yaml
# The keys are the flags of `corpusmill build`, and paths are relative to this file.
task: gpt
output: ../out/mix
vocab: vocab.txt # or a model's name, such as Qwen/Qwen3-8B-Base
framing: article
sequence_length: 32
dedup: near # within each source, and against those above it
sources:
  essays: {input: downloaded/, text_field: [title, content], min_chars: 30, validation_fraction: 0.1}
  news-week-50: {input: news/week-50.tsv, columns: [text, label]}
  news-week-51: {input: news/week-51.tsv, columns: [text, label]}
weights: {essays: 0.7, "news-*": 0.3} # the weeks share theirs by size
