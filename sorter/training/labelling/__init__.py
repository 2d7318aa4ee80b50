"""The networks behind `sorter label`. A newcomer reads labeller.py first."""
