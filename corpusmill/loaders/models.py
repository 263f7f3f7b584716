"""Fitting a `transformers` model to packed records, in which only the positions mark articles.

The model gets a hook that turns those positions into what its attention needs. That happens on the
device, after any collator, and after Accelerate has divided the batch among its processes.
"""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from corpusmill.errors import UsageError, warn

Arguments = dict[str, Any]
# From a model, where articles start and whether the model is causal, to its arguments.
Way = Callable[[Any, Tensor, bool], Arguments]

_FULL, _SLIDING = "full_attention", "sliding_attention"
_RECURRENT = {"linear_attention", "mamba", "conv"}
_TAKE_MASKS = "eager", "sdpa"
_FIRST, _SECOND = 12, 4  # tokens in the two articles of a trial


def keep_articles_apart(model: nn.Module) -> None:
    """Make a `transformers` model keep the articles of packed rows apart, by their `position_ids`.

    Raises UsageError if it cannot. Its other calls, such as those of `generate`, stay as they are.
    """
    transformer = _transformer_in(model)
    embeddings = transformer.get_input_embeddings()
    # Wrappers such as PEFT's call the outer `forward` directly, which skips that one's hooks.
    parts = [m for m in transformer.modules() if _is_transformer(m) and embeddings in m.modules()]
    if not any(isinstance(hook, _Hook) for hook in transformer._forward_pre_hooks.values()):
        way = _way_for(transformer)
        for part in parts:
            part.register_forward_pre_hook(_Hook(way, part), with_kwargs=True)


def loader_arguments(model: nn.Module) -> Arguments:
    """The values of the loader's arguments that suit this model."""
    transformer = _transformer_in(model)
    return {
        "position_offset": _first_position(transformer),
        # GPT-2 takes them too, but would add them to its input as if they were tokens.
        "token_type_ids": bool(getattr(transformer.config, "type_vocab_size", 0)),
    }


class _Hook:
    def __init__(self, way: Way, model: Any) -> None:
        self._way, self._cache_off = way, {"use_cache": False} if _takes(model, "use_cache") else {}
        self._is_causal = model.can_generate() or any(
            getattr(each, "is_causal", False) for each in model.modules()
        )

    def __call__(self, model: Any, args: Any, kwargs: Arguments) -> tuple[Any, Arguments] | None:
        """Leaves alone any call that has no packed row or has a mask of its own, as in generate."""
        positions, mask = kwargs.get("position_ids"), kwargs.get("attention_mask")
        if positions is None or positions.ndim != 2 or "cu_seq_lens_q" in kwargs:
            return None
        # A collator that pads adds a mask of ones, which says nothing.
        if mask is not None and not (isinstance(mask, Tensor) and mask.ndim == 2 and mask.all()):
            return None
        starts = _article_starts(positions)
        return (args, kwargs | self.arguments(model, starts)) if starts[:, 1:].any() else None

    def arguments(self, model: Any, starts: Tensor) -> Arguments:
        return self._way(model, starts, self._is_causal) | self._cache_off


def _article_starts(positions: Tensor) -> Tensor:
    return positions.diff(prepend=positions[:, :1]) != 1


def _by_positions(model: Any, starts: Tensor, _: bool) -> Arguments:
    """transformers makes each layer's mask itself, so a sliding window still holds."""
    arguments: Arguments = {"attention_mask": None}
    if "flash" in model.config._attn_implementation:  # which reads the positions of one row only
        bounds = nn.functional.pad(starts.flatten(), (0, 1), value=True).nonzero()[:, 0].int()
        longest = int(bounds.diff().max())
        arguments |= {"cu_seq_lens_q": bounds, "cu_seq_lens_k": bounds}
        arguments |= {"max_length_q": longest, "max_length_k": longest}
    return arguments


def _by_added_mask(model: Any, starts: Tensor, is_causal: bool) -> Arguments:
    return {"attention_mask": _to_add(_sees(starts, is_causal), model.dtype)}


def _by_mask_for_each_kind_of_layer(model: Any, starts: Tensor, is_causal: bool) -> Arguments:
    """One mask for all layers would override the sliding window."""
    sees, window = _sees(starts, is_causal), model.config.sliding_window
    near = sees.triu(1 - window) if is_causal else sees.triu(-window).tril(window)
    masks = {_FULL: _to_add(sees, model.dtype), _SLIDING: _to_add(near, model.dtype)}
    return {"attention_mask": masks}


def _by_mask_of_ones(_: Any, starts: Tensor, is_causal: bool) -> Arguments:
    """The encoders of transformers 4 take no other square mask."""
    return {"attention_mask": _sees(starts, is_causal).long()}


def _sees(starts: Tensor, is_causal: bool) -> Tensor:
    articles = starts.cumsum(dim=1)
    sees = articles[:, :, None] == articles[:, None, :]
    return sees.tril() if is_causal else sees


def _to_add(sees: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(sees, dtype=dtype).masked_fill_(~sees, torch.finfo(dtype).min)[:, None]


def _way_for(model: Any) -> Way:
    config = model.config.get_text_config()
    layers = set(getattr(config, "layer_types", None) or ())
    if getattr(model, "_is_stateful", False) or layers & _RECURRENT:
        raise _refusal(model, "its recurrent layers carry a state from one to the next")
    if not _takes(model, "position_ids") and not _takes(model.base_model, "position_ids"):
        raise _refusal(model, "it takes no position_ids")
    ways: list[Way] = [_by_positions]
    failure = "in a trial, one article changed the next one's output"
    if config._attn_implementation not in _TAKE_MASKS:
        failure += ', which attn_implementation="sdpa" may mend'
    elif layers == {_FULL} or not (layers or vars(config).get("sliding_window")):
        ways += [_by_added_mask, _by_mask_of_ones]
    else:
        ways.append(_by_mask_for_each_kind_of_layer)
    with _on_trial(model):
        try:
            trial = _Trial(model)
        except Exception as error:  # its weights or kernels are not here yet, as under ZeRO-3
            warn(
                f"{type(model).__name__} cannot be tried out yet ({error!s:.100}), so it is "
                "trusted to keep articles apart by their positions, as Llama does."
            )
            return _by_positions
        for way in ways:
            with suppress(Exception):  # a model may fail in any manner on a mask that it rejects
                if trial.passes(way):
                    return way
    raise _refusal(model, failure)


class _Trial:
    """Runs the model on a few tokens: no config says whether its code heeds the positions."""

    def __init__(self, model: Any) -> None:
        self._model, embeddings = model, model.get_input_embeddings()
        steps = torch.arange(2 * _FIRST + _SECOND, device=embeddings.weight.device)[None]
        ids = (10 + 7 * steps) % embeddings.num_embeddings
        *firsts, second = ids.split([_FIRST, _FIRST, _SECOND], dim=1)
        self._rows = [torch.cat([first, second], dim=1) for first in firsts]
        restarting = torch.cat([steps[:, :_FIRST], steps[:, :_SECOND]], dim=1)
        self._positions = restarting + _first_position(model)
        self._alone = model(input_ids=second)[0].float()
        one, other = self._packed({"attention_mask": torch.ones_like(restarting)})
        self._leak = _distance(one, other)
        if not self._alone.isfinite().all():
            raise ArithmeticError("its output is not finite")

    def passes(self, way: Way) -> bool:
        """Whether the second article's output ignores the first, and is what it is alone."""
        hook, starts = _Hook(way, self._model), _article_starts(self._positions)
        one, other = self._packed(hook.arguments(self._model, starts))
        rounding = max(8 * torch.finfo(self._model.dtype).eps, 1e-3) * self._alone.abs().mean()
        is_apart = _distance(one, other) <= self._leak / 100
        return is_apart and _distance(one, self._alone) <= float(rounding)

    def _packed(self, arguments: Arguments) -> list[Tensor]:
        run = partial(self._model, position_ids=self._positions, **arguments)
        return [run(input_ids=row)[0][:, _FIRST:].float() for row in self._rows]


def _distance(one: Tensor, other: Tensor) -> float:
    return float((one - other).abs().mean())


@contextmanager
def _on_trial(model: Any) -> Iterator[None]:
    """With no dropout, and with attention that runs wherever the model is for now."""
    modes = [(each, each.training) for each in model.modules()]
    kinds = [(m.config, m.config._attn_implementation) for m, _ in modes if _is_transformer(m)]
    model.eval()
    for config, kind in kinds:
        config._attn_implementation = kind if kind in _TAKE_MASKS else "eager"
    try:
        with torch.no_grad():
            yield
    finally:
        for each, training in modes:
            each.training = training
        for config, kind in kinds:
            config._attn_implementation = kind


def _refusal(model: Any, why: str) -> UsageError:
    return UsageError(
        f"{type(model).__name__} cannot keep packed articles apart: {why}. Build gpt records with "
        "--packing none, which gives each article its own, and roberta's with --packing greedy. Or "
        "let articles see each other, as GPT's did: load --packing stream with article_mask=False."
    )


def _transformer_in(model: nn.Module) -> Any:
    """The model itself, or the one that DDP, PEFT or torch.compile has wrapped."""
    for each in model.modules() if isinstance(model, nn.Module) else ():
        if _is_transformer(each):
            return each
    raise UsageError(
        f"model must be a model of transformers, got {type(model).__name__}. For another kind, "
        "leave it out, and keep articles apart by the batch's position_ids."
    )


def _is_transformer(module: nn.Module) -> bool:
    return hasattr(type(module), "base_model_prefix")


def _takes(model: Any, argument: str) -> bool:
    return argument in inspect.signature(model.forward).parameters


def _first_position(model: Any) -> int:
    """RoBERTa and its kin keep a position for padding, and count from the next."""
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return 0 if padding is None else int(padding) + 1
