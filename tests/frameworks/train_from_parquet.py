"""Trains a small model on a folder of Parquet shards, as a user without corpusmill would."""

import json
import sys

import datasets
import transformers

MODELS = {
    "gpt": (transformers.AutoModelForCausalLM, transformers.LlamaConfig),
    "roberta": (transformers.AutoModelForMaskedLM, transformers.BertConfig),
    "pairs": (transformers.AutoModelForPreTraining, transformers.BertConfig),
    "classify": (transformers.AutoModelForSequenceClassification, transformers.BertConfig),
}


def losses(kind, folder, streaming, scratch):
    """On the validation split, before and after."""
    transformers.set_seed(0)
    data = datasets.load_dataset(folder, streaming=streaming, cache_dir=scratch)
    auto, config = MODELS[kind]
    size = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    vocab_size = len(transformers.AutoTokenizer.from_pretrained(folder))
    model = auto.from_config(config(vocab_size=vocab_size, num_hidden_layers=1, **size))
    arguments = transformers.TrainingArguments(
        scratch, max_steps=15, learning_rate=0.01, save_strategy="no", use_cpu=True
    )
    trainer = transformers.Trainer(
        model, arguments, train_dataset=data["train"], eval_dataset=data["validation"]
    )
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    return before, trainer.evaluate()["eval_loss"]


if __name__ == "__main__":
    results = [losses(*job, scratch=sys.argv[2]) for job in json.loads(sys.argv[1])]
    assert "corpusmill" not in sys.modules
    print(json.dumps(results))
