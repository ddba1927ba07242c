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
      - section: Reading
        contents: 01_reading/*.ipynb
      - section: Data
        contents: 02_data/*.ipynb
      - section: Outcomes
        contents: 03_outcomes/*.ipynb
      - 04_glm.ipynb
      - 05_graphs.ipynb
      - 06_gcnn.ipynb
      - section: The paper's model
        contents: 07_rgcnn/*.ipynb
      - section: The default model
        contents: 08_predictor/*.ipynb
      - section: Baselines
        contents: 09_baselines/*.ipynb
      - section: BD-MCMC
        contents: 10_bdmcmc/*.ipynb
      - section: Connectivity
        contents: 11_connectivity/*.ipynb
      - section: Evaluation
        contents: 12_evaluation/*.ipynb
      - section: Data sets
        contents: 13_datasets/*.ipynb
      - section: The command
        contents: 14_cli/*.ipynb
      - reference.ipynb
      - section: Plumbing
        contents: 00_core/*.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
