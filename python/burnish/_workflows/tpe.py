"""Optuna's TPE sampler, over points whose dimensions are all choices."""

import warnings
from importlib import import_module
from typing import Any

from burnish._workflows.handles import held, hold


def tpe_start(sizes: list[int], objectives: int, seed: int, options: dict[str, bool]) -> dict[str, str]:
    optuna = import_module("optuna")
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    choices = {
        str(index): optuna.distributions.CategoricalDistribution(range(size)) for index, size in enumerate(sizes)
    }
    multivariate = options.get("multivariate", True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It calls these options experimental.
        sampler = optuna.samplers.TPESampler(
            seed=seed, multivariate=multivariate, group=multivariate and options.get("group", True)
        )
    study = optuna.create_study(directions=["maximize"] * objectives, sampler=sampler)
    study.enqueue_trial(dict.fromkeys(choices, 0))
    return {"handle": hold((study, choices))}


def tpe_ask(handle: str) -> dict[str, Any]:
    study, choices = held(handle)
    trial = study.ask(choices)
    return {"number": trial.number, "point": [trial.params[name] for name in choices]}


def tpe_tell(handle: str, number: int, merits: list[float] | None) -> None:
    # A pruned trial teaches it to look elsewhere, which a failed one would not.
    state = import_module("optuna").trial.TrialState
    held(handle)[0].tell(number, merits, state.PRUNED if merits is None else state.COMPLETE)
