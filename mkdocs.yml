# Build the manual with `mkdocs build`, or read it with `mkdocs serve`.
site_name: gaitbench
strict: true
use_directory_urls: false # So that the built site also opens from a folder.
exclude_docs: |
  /hooks.py
  __pycache__/
hooks: [docs/hooks.py]
extra_css: [style.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The theme's default fonts come from another host.
  features: [content.code.copy, navigation.footer, navigation.indexes]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_section_style: list
            extensions: [docs/hooks.py]
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - Home: index.md
  - tutorial.md
  - installing.md
  - upgrading.md
  - glossary.md
  - Guides:
      - guides/existing-repository.md
      - guides/notebooks.md
      - guides/from-opengait.md
      - guides/video.md
      - guides/own-data.md
      - guides/several-gpus.md
      - guides/clusters.md
      - guides/team.md
      - guides/sandbox.md
      - guides/competitions.md
      - guides/intake.md
      - guides/entering.md
  - Extending:
      - extending/index.md
      - extending/data-set.md
      - extending/modality.md
      - extending/metric.md
      - extending/kind.md
  - Models:
      - models/submissions.md
      - models/validation.md
      - models/inputs.md
      - models/speed.md
      - The cache: models/cache.md
      - models/weights.md
  - Built-in models:
      - models/baselines.md
      - models/published-systems.md
      - systems/gaitset-gaitbase.md
      - systems/deepgaitv2.md
      - systems/opengait.md
      - systems/person-segmenter.md
      - systems/backbone.md
      - systems/triplet-branch.md
      - systems/multi-gait.md
      - systems/dsg.md
      - systems/flow-imbo.md
      - systems/msdcs-phga.md
      - systems/clustering-frcnn.md
  - Data:
      - data/adding.md
      - data/datasets.md
      - data/walkers.md
      - data/scene-data.md
      - data/composed-scenes.md
  - Evaluation:
      - evaluation/protocols.md
      - evaluation/scoring.md
      - evaluation/embeddings.md
      - evaluation/statistics.md
      - Leaks: evaluation/leaks.md
      - evaluation/several-people.md
  - Results:
      - Boards, JSON and exports: results/results.md
      - results/paper.md
      - results/leaderboard.md
      - results/redo.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - gaitbench.metrics: reference/metrics.md
      - gaitbench.distributed: reference/distributed.md
      - gaitbench.extend: reference/extend.md
      - Your files: reference/files.md
      - reference/limits.md
      - performance.md
  - Contributing:
      - contributing/architecture.md
      - contributing/testing.md
      - contributing/internals.md
