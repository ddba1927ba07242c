project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default
    css: styles.css
    toc: true
    code-overflow: wrap
    html-math-method: mathml # needs no network
    grid:
      body-width: 900px

website:
  title: mgrgcnn
  search: true
  page-navigation: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.ipynb
      - section: Tutorials
        contents: tutorials/*.ipynb
      - section: Core
        contents: 00_core/*.ipynb
      - section: Data
        contents: 01_data/*.ipynb
      - 02_glm.ipynb
      - 03_graphs.ipynb
      - 04_gcnn.ipynb
      - section: MG-RGCNN
        contents: 05_rgcnn/*.ipynb
      - section: Baselines
        contents: 06_baselines/*.ipynb
      - section: BD-MCMC
        contents: 07_bdmcmc/*.ipynb
      - section: Connectivity
        contents: 08_connectivity/*.ipynb
      - section: Evaluation
        contents: 09_evaluation/*.ipynb
      - 10_datasets.ipynb
      - 11_cli.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
      - reference.ipynb
