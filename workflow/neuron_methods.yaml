# The built-in methods of the comparison on neurons. To add your own, see docs/adding-a-method.md.
#
# target    `module:name`, as evaluation/neurons/methods.py describes it. It gets
#           `bmsf.settings.NAME`.
# threaded  It can use several threads.
# reads     A table of its own, in place of each selector's features.

selectors:
  all:
    title: All features
  svm_rfe:
    title: SVM-RFE
    target: celltaxa.feature_selection.svm_rfe:SVMRFE
  rough_set:
    title: Rough set
    target: celltaxa.feature_selection.rough_set:RoughSetReduct
  bmsf:
    title: BMSF
    target: celltaxa.feature_selection.bmsf:BMSF
    threaded: true

classifiers:
  naive_bayes:
    title: Naive Bayes
    target: celltaxa.papers.bmsf.classifiers:predict_naive_bayes
  bpnn:
    title: BPNN
    target: celltaxa.papers.bmsf.classifiers:predict_bpnn
  svc:
    title: SVC
    target: celltaxa.papers.bmsf.classifiers:predict_svc
  celltaxa:
    title: celltaxa
    target: celltaxa.neurons.classifiers.model:predict
    reads: descriptors
