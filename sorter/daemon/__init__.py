"""`sorter run`. Start with `states.py`; `main.py` puts the parts together."""
