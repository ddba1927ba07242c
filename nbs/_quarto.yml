project:
  type: website
  output-dir: _docs

format:
  html:
    theme: default
    css: styles.css
    toc: true
    toc-depth: 4 # down to the methods in the reference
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
      - section: Reading files
        contents:
          - 01_reading/*.ipynb
      - section: Tables and missing cells
        contents:
          - 02_data/*.ipynb
      - section: Outcomes
        contents:
          - 03_outcomes/*.ipynb
      - section: The paper's model
        contents:
          - 04_glm.ipynb
          - 05_graphs.ipynb
          - 06_gcnn.ipynb
          - 07_contract.ipynb
          - 07_rgcnn/*.ipynb
      - section: The default model
        contents:
          - 08_predictor/*.ipynb
      - section: Baselines
        contents:
          - 09_baselines/*.ipynb
      - section: One network
        contents:
          - 10_bdmcmc/*.ipynb
      - section: Networks of groups
        contents:
          - 11_connectivity/*.ipynb
      - section: Evaluation
        contents:
          - 13_evaluation/*.ipynb
      - section: Data sets
        contents:
          - 14_datasets/*.ipynb
      - section: The command
        contents:
          - 15_cli/*.ipynb
      - section: Shared parts
        contents:
          - 00_core/*.ipynb
          - 12_loading.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
