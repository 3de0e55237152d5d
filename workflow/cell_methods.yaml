# The built-in methods of the comparison on cells. To add your own, see docs/adding-a-method.md.
#
# function      `module:name`, as evaluation/cells/methods.py describes it.
# reads         `expression` (the default), `psinorm` or `nothing`.
# iterates      Its predictor takes the epoch count too.
# pairwise      It needs a cells x cells matrix.
# published_as  Its column in the paper's Table 2.
# network       In place of `function`, the GCN's recipe and graph.
# controls      Methods that must run with it.
# also_shuffled It also runs on shuffled cells.

scafg_directed:
  title: SCAFG, directed recipe
  network: {recipe: directed, graph: fused}
  controls: [order_only, majority]
  also_shuffled: true
  published_as: scafg
gcn_directed:
  title: GCN, directed recipe
  network: {recipe: directed, graph: each}
  controls: [scafg_directed, order_only, majority]
  published_as: gcn
order_only:
  title: Order only (no expression)
  network: {recipe: directed, graph: complete}
majority:
  title: Largest class
  function: celltaxa.evaluation.cells.baselines.majority:fit
  reads: nothing
scafg:
  title: SCAFG as described
  network: {recipe: symmetric, graph: fused}
  published_as: scafg
gcn:
  title: GCN as described
  network: {recipe: symmetric, graph: each}
  published_as: gcn
label_propagation:
  title: Label propagation
  function: celltaxa.papers.scafg.baselines.semi_supervised:fit_label_propagation
  reads: psinorm
  iterates: true
  pairwise: true
  published_as: label_propagation
label_spreading:
  title: Label spreading
  function: celltaxa.papers.scafg.baselines.semi_supervised:fit_label_spreading
  reads: psinorm
  iterates: true
  pairwise: true
  published_as: label_spreading
self_training:
  title: Self-training
  function: celltaxa.papers.scafg.baselines.semi_supervised:fit_self_training
  reads: psinorm
  iterates: true
  pairwise: true
  published_as: self_training
logistic_regression:
  title: Logistic regression
  function: celltaxa.evaluation.cells.baselines.linear:fit_logistic_regression
linear_svm:
  title: Linear SVM
  function: celltaxa.evaluation.cells.baselines.linear:fit_linear_svm
celltaxa:
  title: celltaxa
  function: celltaxa.evaluation.cells.baselines.annotate:fit
