# The two papers' data and settings. README.md in this directory explains every key.

only: []
mirror: null
downloads: resources/downloads
geo_url: https://ftp.ncbi.nlm.nih.gov/geo

# The comparison on cells (SCAFG).
seeds: 10
epochs: [25, 50, 75]
label_fraction: 0.1
methods:
  - scafg_directed
  - gcn_directed
  - order_only
  - majority
  - scafg
  - gcn
  - label_propagation
  - label_spreading
  - self_training
  - logistic_regression
  - linear_svm
  - celltaxa
headline_fractions: [0.05, 0.2]
headline_methods: [scafg_directed, scafg, logistic_regression, linear_svm, celltaxa]
max_pairwise_cells: 5000
backend: torch
device: auto
own_methods: {}

cells:
  chung:
    source:
      geo: GSE75688
      file: GSE75688_GEO_processed_Breast_Cancer_raw_TPM_matrix.txt.gz
    cells_in: columns
    annotation_columns: [gene_name, gene_type]
    labels: {pattern: "^([^_]+)_"}
    labels_are: patients and sites; 14 columns are bulk samples
    credit: Chung et al. 2017
    expected: {cells: 563, genes: 57915, classes: 13}

  chu:
    source:
      geo: GSE75748
      file: GSE75748_sc_cell_type_ec.csv.gz
    cells_in: columns
    labels: {pattern: "^([^_]+)_"}
    labels_are: cell lines and types derived from them
    credit: Chu et al. 2016
    expected: {cells: 1018, genes: 19097, classes: 7}

  patel:
    source:
      geo: GSE57872
      file: GSE57872_GBM_data_matrix.txt.gz
    cells_in: columns
    keep: '^MGH\d+_'
    labels: {pattern: "^([^_]+)_"}
    labels_are: patients; MGH264 is a second batch of MGH26
    credit: Patel et al. 2014
    expected: {cells: 430, genes: 5948, classes: 6}

  xin:
    source:
      geo: GSE81608
      file: GSE81608_human_islets_rpkm.txt.gz
    cells_in: columns
    labels: {characteristic: cell subtype, title: 'sample (\d+)$', cell: 'Sample_\1'}
    # The samples that the Hemberg lab's identity file marks as contaminated, model-transcribed
    # from a public copy of it.
    relabel:
      - to: "{label}.contaminated"
        prefix: Sample_
        cells: [
          31, 43, 70, 73, 94, 114, 118, 123, 144, 146, 171, 173, 204, 210, 233, 254, 271, 278, 288,
          289, 331, 339, 371, 415, 420, 436, 437, 488, 490, 512, 529, 531, 545, 553, 569, 574, 632,
          640, 642, 645, 648, 649, 665, 667, 681, 710, 720, 731, 735, 738, 768, 820, 822, 836, 865,
          867, 878, 882, 894, 900, 975, 986, 1004, 1019, 1021, 1031, 1045, 1048, 1086, 1088, 1089,
          1120, 1122, 1132, 1134, 1137, 1140, 1183, 1184, 1255, 1268, 1296, 1306, 1310, 1337, 1339,
          1345, 1376, 1400, 1413, 1416, 1460, 1477, 1486, 1494, 1504, 1505, 1520, 1521, 1524, 1530,
          1531, 1532, 1543, 1544, 1545, 1596, 1599]
    labels_are: four islet cell types, each clean or contaminated
    credit: Xin et al. 2016
    expected: {cells: 1600, genes: 39851, classes: 8, md5: d0e0d81a6e8cab0f2c6400439b4930e2}

  ning:
    source:
      geo: GSE64016
      file: GSE64016_H1andFUCCI_normalized_EC.csv.gz
    cells_in: columns
    labels: {pattern: "^([^_]+)_"}
    labels_are: three cell-cycle phases, and unsorted H1 cells
    credit: Leng et al. 2015
    expected:
      cells: 460
      genes: 19084
      classes: 4
      sha256: 89dd24963192dadb272f29924aafcd90180b42b96c05097a6335b38566caa3b1

# The comparison on neurons (BMSF).
neuromorpho_url: https://neuromorpho.org
features: measured
bmsf:
  replicates: 5
  test_fraction: 0.33333
  seed: 0
  min_archives: 5
  selectors: [all, svm_rfe, rough_set, bmsf]
  classifiers: [naive_bayes, bpnn, svc, celltaxa]
  hierarchy: [pyramidal, motoneuron, sensory, tripolar, bipolar, multipolar, Purkinje]
  settings:
    bmsf: {n_subsets: 50, cv: 10, retune: false, max_loss: null, eliminate: true}
    svm_rfe: {C: 1, cv: 5}
    rough_set: {radius: 0.1, coverage: 0.95}
    bpnn: {hidden_units: 20, penalty: 0.1, iterations: 200}
    svc: {cv: 10}

neurons:
  neuromorpho:
    # Records carry no release number. Release 6.1 came out in May 2015.
    source: {uploaded_before: "2015-05-01"}
    credit: NeuroMorpho.Org (RRID:SCR_002145) and its contributors, CC BY 4.0
