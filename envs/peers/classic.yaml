# CellTypist, SingleR, Symphony and the linear baselines of scripts/peers/peer.py.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - pip
  - pip:
      - anndata==0.12.19
      - celltypist==1.7.1
      - scanpy==1.11.5
      - scikit-learn==1.7.2 # CellTypist fails on 1.9.
      - singler==0.5.0
      - symphonypy==0.2.4
