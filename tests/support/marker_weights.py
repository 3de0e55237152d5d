"""Convert `MarkerLists` to a form that tests can compare with a literal."""


def get_weights(lists, species="human"):
    """Return {label: {gene: weight}} for a sample of `species`."""
    table = lists.select_species(species).table
    return {label: dict(rows[["gene", "weight"]].values) for label, rows in table.groupby("label")}
