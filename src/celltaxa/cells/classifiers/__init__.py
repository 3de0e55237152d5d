"""Cell type classifiers behind one interface, and the calibration and ensembling after them."""
