# Seurat, for scripts/peers/peer.py, which reads the cells in Python and hands them to R.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - anndata >=0.11
  - r-seurat >=4.3
