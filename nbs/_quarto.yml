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
      - section: Cohorts and missing cells
        contents:
          - 01_reading/07_visits.ipynb
          - 02_data/01_encoding.ipynb
          - 02_data/04_conditional.ipynb
          - 02_data/05_completion.ipynb
          - 02_data/06_timeline.ipynb
          - 02_data/07_outliers.ipynb
          - 02_data/08_drift.ipynb
          - 02_data/09_latent.ipynb
          - 02_data/10_imputation.ipynb
          - 02_data/11_pooling.ipynb
      - section: Outcomes
        contents:
          - 03_outcomes/00_outcome.ipynb
          - 03_outcomes/01_classes.ipynb
          - 03_outcomes/03_number.ipynb
          - 03_outcomes/04_hazards.ipynb
          - 03_outcomes/05_survival.ipynb
          - 03_outcomes/06_censoring.ipynb
          - 03_outcomes/07_concordance.ipynb
          - 03_outcomes/08_metrics.ipynb
      - section: The paper's model
        contents:
          - 04_glm.ipynb
          - 05_graphs.ipynb
          - 06_gcnn.ipynb
          - 07_rgcnn/00_network.ipynb
          - 07_rgcnn/01_transductive.ipynb
          - 07_rgcnn/02_published.ipynb
      - section: The default model
        contents:
          - 08_predictor/00_model.ipynb
          - 08_predictor/01_peers.ipynb
          - 08_predictor/02_basis.ipynb
          - 08_predictor/03_path.ipynb
          - 08_predictor/04_ridge.ipynb
          - 08_predictor/05_additive.ipynb
          - 08_predictor/06_network.ipynb
          - 08_predictor/07_training.ipynb
          - 08_predictor/08_recurrent.ipynb
          - 08_predictor/09_stack.ipynb
          - 08_predictor/10_design.ipynb
          - 08_predictor/11_rows.ipynb
          - 08_predictor/15_fitting.ipynb
          - 08_predictor/16_running.ipynb
          - 08_predictor/17_base.ipynb
          - 08_predictor/18_estimator.ipynb
          - 08_predictor/22_recalibration.ipynb
          - 08_predictor/23_intervals.ipynb
          - 08_predictor/24_effects.ipynb
      - section: Baselines
        contents: 09_baselines/*.ipynb
      - section: BD-MCMC
        contents:
          - 10_bdmcmc/00_gwishart.ipynb
          - 10_bdmcmc/01_kernels.ipynb
          - 10_bdmcmc/02_priors.ipynb
          - 10_bdmcmc/03_covariance.ipynb
          - 10_bdmcmc/04_columns.ipynb
          - 10_bdmcmc/05_ratio.ipynb
          - 10_bdmcmc/06_birth_death.ipynb
          - 10_bdmcmc/07_spike_slab.ipynb
          - 10_bdmcmc/08_latent.ipynb
          - 10_bdmcmc/09_pseudo_scores.ipynb
          - 10_bdmcmc/10_pseudo.ipynb
          - 10_bdmcmc/12_rows.ipynb
          - 10_bdmcmc/13_data.ipynb
          - 10_bdmcmc/14_chains.ipynb
          - 10_bdmcmc/15_shotgun.ipynb
          - 10_bdmcmc/16_sampling.ipynb
          - 10_bdmcmc/17_draws.ipynb
          - 10_bdmcmc/18_centrality.ipynb
          - 10_bdmcmc/20_posterior.ipynb
          - 10_bdmcmc/21_imputation.ipynb
          - 10_bdmcmc/23_estimator.ipynb
          - 10_bdmcmc/24_scores.ipynb
      - section: Networks of groups
        contents:
          - 11_connectivity/01_samples.ipynb
          - 11_connectivity/02_together.ipynb
          - 11_connectivity/03_joint.ipynb
          - 11_connectivity/04_scores.ipynb
          - 11_connectivity/05_refits.ipynb
          - 11_connectivity/06_pooled.ipynb
          - 11_connectivity/07_statistics.ipynb
          - 11_connectivity/08_gradients.ipynb
          - 11_connectivity/09_contrasts.ipynb
          - 11_connectivity/10_permutation.ipynb
          - 11_connectivity/11_findings.ipynb
          - 11_connectivity/16_compare.ipynb
      - section: Evaluation
        contents:
          - 12_evaluation/00_metrics.ipynb
          - 12_evaluation/06_calibration.ipynb
          - 12_evaluation/07_estimates.ipynb
          - 12_evaluation/08_sites.ipynb
          - 12_evaluation/09_sample_size.ipynb
          - 12_evaluation/10_comparison.ipynb
          - 12_evaluation/16_protocol.ipynb
          - 12_evaluation/19_validation.ipynb
      - reference.ipynb
      - section: Plumbing
        contents:
          - section: Reading files
            contents:
              - 01_reading/00_missing.ipynb
              - 01_reading/01_grids.ipynb
              - 01_reading/02_text.ipynb
              - 01_reading/03_workbooks.ipynb
              - 01_reading/04_cells.ipynb
              - 01_reading/05_labelled.ipynb
              - 01_reading/06_tables.ipynb
              - 01_reading/08_adni_tables.ipynb
              - 01_reading/09_adni_features.ipynb
              - 01_reading/10_adni_visits.ipynb
              - 01_reading/11_adni_folder.ipynb
              - 01_reading/12_adni.ipynb
          - section: Checking a cohort
            contents:
              - 02_data/00_schema.ipynb
              - 02_data/02_checks.ipynb
              - 02_data/03_summary.ipynb
              - 03_outcomes/02_positive.ipynb
              - 03_outcomes/09_cohort.ipynb
              - 03_outcomes/10_contract.ipynb
          - section: Settings and saved models
            contents:
              - 08_predictor/12_search.ipynb
              - 08_predictor/13_plots.ipynb
              - 08_predictor/14_settings.ipynb
              - 08_predictor/19_format_1.ipynb
              - 08_predictor/20_loading.ipynb
              - 08_predictor/21_scoring.ipynb
          - section: Networks' inputs and reports
            contents:
              - 10_bdmcmc/11_variables.ipynb
              - 10_bdmcmc/19_plots.ipynb
              - 10_bdmcmc/22_settings.ipynb
              - 10_bdmcmc/25_loading.ipynb
              - 11_connectivity/00_roles.ipynb
              - 11_connectivity/12_results.ipynb
              - 11_connectivity/13_plots.ipynb
              - 11_connectivity/14_report.ipynb
              - 11_connectivity/15_comparison.ipynb
          - section: Studies' trials and reports
            contents:
              - 12_evaluation/01_tasks.ipynb
              - 12_evaluation/02_trials.ipynb
              - 12_evaluation/03_fingerprints.ipynb
              - 12_evaluation/04_format_1.ipynb
              - 12_evaluation/05_checkpoints.ipynb
              - 12_evaluation/11_results.ipynb
              - 12_evaluation/12_plots.ipynb
              - 12_evaluation/13_sections.ipynb
              - 12_evaluation/14_report.ipynb
              - 12_evaluation/15_study.ipynb
              - 12_evaluation/17_external.ipynb
              - 12_evaluation/18_external_report.ipynb
          - section: Data sets
            contents: 13_datasets/*.ipynb
          - section: The command
            contents: 14_cli/*.ipynb
          - section: Shared parts
            contents: 00_core/*.ipynb
      - section: Benchmarks
        contents: benchmarks/*.ipynb
