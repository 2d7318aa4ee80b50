"""What a change of product or tuning changes, for the lot's record and for the question before an undo."""

from typing import Any, NamedTuple

from sorter.daemon.kept_tuning import sensitivities_of
from sorter.daemon.limits import limit_values
from sorter.runtime.loaded_product import LoadedProduct


class Difference(NamedTuple):
    what: str
    before: Any
    after: Any


def differences(old: LoadedProduct, new: LoadedProduct) -> list[Difference]:
    if (old.path, old.typed, old.grader.classifier) != (new.path, new.typed, new.grader.classifier):
        return [Difference("product", _described(old), _described(new))]
    before, after = _tuning_of(old), _tuning_of(new)
    return [Difference(what, before[what], after[what]) for what in after if before[what] != after[what]]


def _tuning_of(loaded: LoadedProduct) -> dict[str, Any]:
    """As the lot's record names it."""
    product = loaded.grader.product
    sensitivities = sensitivities_of(product)
    tuning: dict[str, Any] = {f"sensitivity of {rule.name}": sensitivities[rule.name] for rule in loaded.typed.grades}
    for name, value in limit_values(loaded.typed, product).items():
        tuning[f"limit {name}"] = "off" if value is None else value
    for rule in loaded.typed.grades:
        tuning[f"threshold of {rule.name}"] = product.grade_thresholds.get(rule.name, "usual")
    tuning["novelty threshold"] = "usual" if product.novelty_threshold is None else product.novelty_threshold
    tuning["sorting to grade"] = "on" if product.sort_to_grade and not loaded.grader.lacks_evidence else "off"
    return tuning | {"usual colour": str(product.usual_rgb or "none")}


def _described(product: LoadedProduct) -> str:
    return f"{product.name} (model {digest[:12]})" if (digest := product.grader.digest) else product.name
