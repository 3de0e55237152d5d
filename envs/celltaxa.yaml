# For celltaxa 0.1.0. Naming the version here makes Snakemake build the environment anew for each
# release. celltaxa.post-deploy.sh adds the package itself, which is on no index.
channels:
  - conda-forge
dependencies:
  - python =3.11
  - anndata >=0.12
  - beautifulsoup4 >=4.12
  - click >=8.2
  - filelock >=3.16
  - h5py >=3.11
  - jinja2 >=3.1
  - joblib >=1.4
  - matplotlib-base >=3.10
  - numba >=0.64
  - numpy >=2.4.5
  - openpyxl >=3.1
  - pandas >=2.3.3
  - platformdirs >=4
  - pyarrow >=18
  - python-isal >=1.7
  - pytorch >=2.6,<3
  - pyyaml >=6
  - requests >=2.32
  - scikit-learn >=1.7
  - scipy >=1.15
  - six >=1.16
  - tenacity >=9
  - threadpoolctl >=3.5
  - tqdm >=4.66
  - xopen >=2
  - zarr >=3
  - pip
  - pip:
      - faiss-cpu>=1.10
      - GEOparse>=2.0.4
      - graspologic-native>=1.3
      - hdf5plugin>=5
      - morphio>=3.4
      - rdata>=1.1,<1.2
