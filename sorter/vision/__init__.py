"""From a picture to outlines, measurements and crops."""
