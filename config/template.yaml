# Run `celltaxa run` in the parent of this directory. Paths are relative to that directory.
# Results go to results/; start with results/report.html.

# The datasets to run. Without this line, the two papers' datasets are downloaded and run too.
only: [simulated_study]

cells:
  # Many samples, each labelled by itself, then compared. Rename it, and put in your own files.
  simulated_study:
    # The columns `sample` and `path`, and any others, such as `condition`. Or {geo: GSE...}.
    samples: config/samples.tsv
    # A labelled matrix or a saved reference. Or {url: ...}, or {geo: GSE..., file: ...}.
    reference: {path: simulated/atlas.h5ad, labels: {column: label}}
    # In its place or beside it: a table of marker genes, or a bundled list.
    # markers: blood
    # The matrix to read in each file, if not its counts.
    # layer: decontaminated
    # Rows may name one merged file. Its column of sample names, if that is not detected.
    # sample_column: library

  # One matrix. To run it, add my_cells to `only`.
  # With some labels you get the rest. With every label you get a comparison of methods.
  my_cells:
    # An h5ad or Seurat file, 10x, Xenium, CosMx or MERSCOPE output, or a table. Or a url or GEO file.
    source: {path: data/matrix.csv}
    # A table with the columns `cell` and `label`. Cells that it leaves out are unlabelled.
    labels: {table: data/labels.csv}
    # Or take labels from a column of the matrix, or from the cells' names:
    #   labels: {column: cell_type}
    #   labels: {pattern: "^([^_]+)_"}
    # Or give a `reference` or `markers`, as above.

    # A column that names each cell's batch, for batch correction.
    # batch: donor
    # Compare methods on the labelled cells, instead of labelling the others.
    # drop_unlabelled: true
    # Also compare them with each donor held out in turn.
    # hold_out: donor

# To run this one, add my_neurons to `only`.
neurons:
  my_neurons:
    # A directory of SWC or Neurolucida ASC files. Or {table: features.csv}, one row per neuron.
    source: {folder: data/swc}
    # A table with the columns `file` and `label`, or the name of a column of the feature table.
    labels: data/neuron_labels.csv
    # A column that names each neuron's laboratory, for a test with whole laboratories held out.
    # archive: lab
    # Micrometres per unit of the files.
    # scale: 1

# The comparison on cells, with its defaults:
# seeds: 10
# label_fraction: 0.1
# A method of your own, and a shorter list of methods than the default:
# own_methods:
#   mine: {command: "Rscript mine.R {cells} {labels} {out}"}
# methods: [celltaxa, linear_svm, mine]
