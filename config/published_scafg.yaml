# Table 2 of Peng, Li and Zhang 2022: accuracy in percent with 10% of labels, at these epochs.
epochs: [25, 50, 75]
label_fraction: 0.1
accuracy:
  chung:
    label_propagation: [36.6, 44.6, 47.7]
    label_spreading: [47.5, 56.1, 59.2]
    self_training: [36.6, 49.8, 54.2]
    gcn: [32.3, 44.6, 58.8]
    scafg: [46.4, 64.2, 82.2]
  chu:
    label_propagation: [44.1, 58.3, 61.5]
    label_spreading: [53.2, 55.6, 56.9]
    self_training: [58.8, 69.5, 73.2]
    gcn: [64.2, 86.7, 89.2]
    scafg: [70.1, 92.3, 96.4]
  patel:
    label_propagation: [50.6, 67.1, 70.6]
    label_spreading: [46.2, 58.3, 64.8]
    self_training: [49.7, 59.4, 65.2]
    gcn: [65.1, 73.8, 77.6]
    scafg: [76.7, 89.9, 96.3]
  xin:
    label_propagation: [70.2, 76.2, 80.1]
    label_spreading: [64.6, 74.5, 74.8]
    self_training: [60.1, 68.5, 74.2]
    gcn: [80.9, 82.2, 83.6]
    scafg: [87.4, 88.1, 91.2]
  ning:
    label_propagation: [51.2, 58.4, 62.4]
    label_spreading: [56.7, 69.2, 74.6]
    self_training: [46.8, 63.1, 69.2]
    gcn: [82.6, 85.4, 89.8]
    scafg: [91.1, 93.3, 97.6]
# What its Sections 3.1 and 3.2 say that fusing two matrices gains over fusing three or four.
two_matrices: {chung: over +5, chu: +1 to +2, patel: higher, xin: higher, ning: higher}
# Datasets of ours that hold every cell of one of the paper's, with some of its genes.
fewer_genes:
  ning_subset: {of: ning, genes: 19084}
