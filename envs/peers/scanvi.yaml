# scANVI, for scripts/peers/peer.py.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - pip
  - pip:
      - scanpy==1.11.5
      - scvi-tools==1.4.2
      - torch==2.13.0
