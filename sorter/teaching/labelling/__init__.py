"""Teaching from mixed product: a pool of pictures, the answers about them, and what to ask next."""
