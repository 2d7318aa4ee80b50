"""Graders for commands that take either a product or a model file on its own."""

from collections.abc import Callable, Sequence

from sorter import shipped
from sorter.config.line import Grading
from sorter.config.product import ACCEPT_NAME, FOREIGN, Grade, Product, load_product
from sorter.errors import SorterError
from sorter.grading.classifier import Classifier
from sorter.grading.grader import Grader
from sorter.grading.rules import Rules
from sorter.runtime.machine import Machine
from sorter.teaching.product_file import good_classes

Ask = Callable[[str, Sequence[str]], Sequence[str]]  # given a model's name and classes, says which are good


def load_graders(
    names: Sequence[str], good: Sequence[str] = (), machine: Machine | None = None, ask: Ask = lambda name, classes: ()
) -> list[Grader]:
    """Of a model on its own, the `good` classes are accepted and the others go to `reject`, or the first bank.

    Where neither `good`, nor the classes' names, nor `ask` says which are good, none is.
    """
    is_model = [name.lower().endswith(".onnx") for name in names]
    if good and not any(is_model):
        raise SorterError("A product says itself which grades are good. Leave out --good.")
    settings = machine.line.grading if machine else None
    banks = [bank.name for bank in machine.line.ejectors] if machine else ["reject"]
    reject = next((name for name in banks if name.casefold() == "reject"), banks[0])

    def of_product(name: str) -> Grader:
        product = load_product(name)
        return Grader.load(machine.fit_product(product) if machine else product, settings)

    return [
        _of_model(name, good, reject, settings, ask) if alone else of_product(name)
        for name, alone in zip(names, is_model, strict=True)
    ]


def _of_model(name: str, good: Sequence[str], reject: str, settings: Grading | None, ask: Ask) -> Grader:
    classifier = Classifier(shipped.find_file(name, shipped.MODELS, ".onnx"), settings)
    card, path = classifier.card, classifier.path
    accepted = good_classes(card.classes, good) or good_classes(card.classes, ask(path.name, card.classes))
    # Not validated as a typed file is, since a class may have any name that a folder can.
    grades = tuple(
        Grade.model_construct(name=each, outlet=ACCEPT_NAME if each in accepted else reject)
        for each in card.classes
        if each.casefold() != FOREIGN
    )
    product = Product.model_construct(name=path.name, model=str(path), grades=grades, fallback=reject)
    return Grader(product, classifier, Rules(product, card))
