"""A label table written from a model gives each item the model's label."""

from hypothesis import given
from hypothesis import strategies as st
from table_models import FILE_FORMATS, NAMES, SEEDED

from celltaxa.labels.loading import read_labels

LABELS = st.sampled_from(["T cell", "B, naïve", "NK; CD56+", "01", "2", "None", "#1", "type", None])


@st.composite
def draw_label_table(draw):
    """Return the rows, and the expected label of each item in the input's order."""
    labels = draw(st.dictionaries(NAMES, LABELS, min_size=2, max_size=8))
    names = draw(st.permutations(list(labels)))
    missing_value = draw(st.sampled_from(["", "NA", "unknown"]))
    name_header = draw(st.sampled_from(["cell", "Barcode", "cell_id"]))
    label_header = draw(st.sampled_from(["label", "Cell type", "cell.type", "annotation"]))
    columns = [
        [name_header, *names],
        [label_header, *(labels[name] or missing_value for name in names)],
    ]
    if draw(st.booleans()):
        columns.append(["donor", *(f"d{index % 2}" for index in range(len(names)))])
    columns = draw(st.permutations(columns))
    if draw(st.booleans()):
        columns.insert(0, ["", *map(str, range(1, len(names) + 1))])
    return [list(row) for row in zip(*columns, strict=True)], labels | {"absent": None}


@SEEDED
@given(draw_label_table(), FILE_FORMATS)
def test_label_table_round_trips(tmp_path_factory, model, file_format):
    rows, expected = model
    path = file_format.write(rows, tmp_path_factory.mktemp("labels"))
    assert list(read_labels(path, list(expected))) == list(expected.values())
