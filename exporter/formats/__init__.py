"""The kinds of model file: what each must provide, their table, and the search for a model."""
