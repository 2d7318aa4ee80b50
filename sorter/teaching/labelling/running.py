"""What teaching needs to know of the product that a daemon sorts with."""

from pathlib import Path

from pydantic import BaseModel

from sorter.config.product import Product


class RunningProduct(BaseModel):
    folder: Path  # its teaching set, which Review and checked lots add to
    product: Product  # as it runs
    typed: Product  # as its file says, so without any model that was taught here
    classes: list[str]  # of its model
    good: list[str]  # the names under which its accepted items are taught
    machine: str
    pictures_identity: str  # of the machine as it is now calibrated
    simulated: bool
    needs_trial: bool  # before a new model may sort

    @property
    def poured_prefix(self) -> str:
        """Of the names of pictures that this machine took as it is now calibrated."""
        return f"poured-{self.pictures_identity}-"
