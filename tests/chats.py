"""Made-up conversations, templates of each kind that models have, and reading samples back."""

import json
import random
import re
from itertools import cycle

import numpy as np
import tokenizers

import corpusmill
from tests.corpora import CLAUSES, SAMPLE_TEXTS, write

_CALLS = (
    "{% for c in m.tool_calls or [] %}<call>{{ c.function.name }} "
    "{{ c.function.arguments | tojson }}</call>{% endfor %}"
)
_TOOLS = "{% if tools %}<|tools|>{{ tools | tojson }}{% endif %}"
TEMPLATES = {
    "plain": _TOOLS
    + "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}"
    + _CALLS
    + "<|stop|>{{ '\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}",
    "forgets reasoning": _TOOLS
    + "{% for m in messages %}<|start|>{{ m.role }}\n{% if loop.last and m.reasoning_content %}"
    "<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content | trim }}"
    + _CALLS
    + "{{ eos_token }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}",
    "the next turn ends it": _TOOLS
    + "{% for m in messages %}{{ '<|' + m.role + '|>' }}{{ m.content }}"
    + _CALLS
    + "{% endfor %}"
    "{% if add_generation_prompt %}<|assistant|>{% endif %}{# <|user|><|system|><|tool|> #}",
    "ends the text too": _TOOLS
    + "{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}"
    + _CALLS
    + "<|end|> {% endfor %}"
    "{{ '<|start|>assistant:' if add_generation_prompt else eos_token }}",
    "ends with two tokens": _TOOLS
    + "{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}"
    + _CALLS
    + "<|end|>{{ '<|done|>' if m.role == 'assistant' }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant:{% endif %}",
    "always prompts": _TOOLS
    + "{% for m in messages %}<|start|>{{ m.role }}:{{ m.content }}"
    + _CALLS
    + "<|end|>{% endfor %}<|start|>assistant:",
    "is strict": "{% for m in messages if m.role != 'system' %}"
    "{% if (m.role == 'user') != loop.index is odd %}{{ raise_exception('Roles must alternate') }}"
    "{% endif %}<|start|>{{ m.role }}:{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant:{% endif %}",
    "opens a thought": "{% for m in messages %}<|start|>{{ m.role }}"
    "{{ m.content.split('</think>')[-1] }}<|stop|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant<think>\n{% endif %}",
}
_LOOKS_SPECIAL = re.compile(
    r"<\|[\w▁]+\|?>|<\w+\|>|<｜[\w▁]+｜>|<(?:start|end)_of_\w+>|\[/?[A-Z_]{4,}\]|\[gMASK\]|<sop>"
    r"|</assistant>|</s>"
)
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "timetable",
            "description": "渡船的时刻",
            "parameters": {
                "type": "object",
                "properties": {"day": {"type": "string", "description": "哪天"}},
            },
        },
    }
]


def chat_model(folder, template, *, spaced=False, strips=False):
    """A folder like a model's, whose tokenizer has each token that the template seems to use."""
    library = tokenizers.Tokenizer(tokenizers.models.BPE(byte_fallback=spaced))
    texts = [*SAMPLE_TEXTS, *["user assistant:\n\n \n\n the night market:a"] * 9]
    if spaced:
        library.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(
            prepend_scheme="first", split=False
        )
        first = {"special_tokens": [f"<0x{byte:02X}>" for byte in range(256)]}
    else:
        library.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        library.decoder = tokenizers.decoders.ByteLevel()
        first = {"initial_alphabet": tokenizers.pre_tokenizers.ByteLevel.alphabet()}
    library.train_from_iterator(
        texts, tokenizers.trainers.BpeTrainer(vocab_size=1400, show_progress=False, **first)
    )
    document = json.loads(library.to_str()) | {"added_tokens": []}
    document["model"]["vocab"]["A"] = document["model"]["vocab"].get(
        "A", len(document["model"]["vocab"])
    )
    library = tokenizers.Tokenizer.from_str(json.dumps(document))
    roles = [f"<|{role}|>" for role in ("user", "assistant", "system", "tool")]
    special = dict.fromkeys(
        ["<|endoftext|>", "<|stop|>", "<s>", *roles, *_LOOKS_SPECIAL.findall(template)]
    )
    library.add_special_tokens(
        [tokenizers.AddedToken(each, rstrip=strips, normalized=False) for each in special]
    )
    library.add_tokens(
        [tokenizers.AddedToken(each, normalized=False) for each in ("<think>", "</think>")]
    )
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "<|stop|>",
    }
    write(folder / "tokenizer.json", library.to_str())
    write(folder / "tokenizer_config.json", json.dumps(config | {"pad_token": "<|endoftext|>"}))
    write(folder / "chat_template.jinja", template)
    return folder


def talk(*texts, **more):
    """A user and an assistant, in turn."""
    roles = cycle(["user", "assistant"])
    return {"messages": [{"role": next(roles), "content": each} for each in texts]} | more


def conversations(count, seed=0, *, with_tools=True):
    """Distinct ones, as a template takes them. Some replies begin with what could join a prompt."""
    rng, found = random.Random(seed), []

    def said(role, start=""):
        return {"role": role, "content": start + "".join(rng.sample(CLAUSES, rng.randint(1, 3)))}

    def reply():
        message = said("assistant", rng.choice(["", "", "", "\n", " ", "a", "<b>"]))
        return message | ({"reasoning_content": rng.choice(CLAUSES)} if rng.random() < 0.3 else {})

    for number in range(count):
        messages = [said("system")] * (rng.random() < 0.4)
        has_tools = with_tools and rng.random() < 0.3
        for turn in range(rng.randint(1, 4)):
            messages.append(said("user", f"{number}.{turn} "))
            if has_tools and rng.random() < 0.6:
                function = {"name": "timetable", "arguments": {"day": rng.choice(CLAUSES)}}
                call = {"id": "abcdefghi", "type": "function", "function": function}
                messages.append({"role": "assistant", "content": "", "tool_calls": [call]})
                messages.append(said("tool") | {"name": "timetable", "tool_call_id": "abcdefghi"})
            messages.append(reply())
        found.append({"messages": messages} | ({"tools": TOOLS} if has_tools else {}))
    return found


def samples_of(folder, split="train"):
    """Each one's ids and labels, as the loader gives them."""
    found = []
    for row in corpusmill.open(folder).to_numpy(
        None, split=split, shuffle=False, article_mask=False
    ):
        for number in range(1, row["segment_ids"].max() + 1):
            own = row["segment_ids"] == number
            found.append((row["input_ids"][own].tolist(), row["labels"][own].tolist()))
    return found


def shown(folder, split="train"):
    """The same as texts, with what has labels in brackets."""
    library = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    texts = []
    for ids, labels in samples_of(folder, split):
        parts = np.split(ids, np.flatnonzero(np.diff(np.array(labels) < 0)) + 1)
        spelled = [library.decode(part.tolist(), skip_special_tokens=False) for part in parts]
        texts.append("".join(f"⟦{each}⟧" if n % 2 else each for n, each in enumerate(spelled)))
    return sorted(texts)
