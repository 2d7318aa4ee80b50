"""Making a model file of a classifier that another library trained."""
