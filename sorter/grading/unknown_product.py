"""A sample that is mostly foreign matter to a model is seldom that. The model was taught another product."""


def unknown_product_advice(product: str, novel: int, graded: int) -> str | None:
    """What to say, if most of the `graded` items are `novel`."""
    if novel <= graded / 2:
        return None
    return (
        f"The model of {product} does not know this product: {novel:,} of {graded:,} items are like nothing that it "
        "was taught, so their grades mean nothing. Check the scale first. If that is right, the product, camera or "
        "light is new to it: teach it with `sorter teach` and `sorter train`."
    )
