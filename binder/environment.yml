name: paddlemem
channels:
  - conda-forge
dependencies:
  - python=3.11
  - nodejs>=20  # builds the JupyterLab extension
  - pip
