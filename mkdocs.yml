site_name: Phantom Gym
site_description: >-
  Grid games that test and train a language model's memory, spatial reasoning and handling of risk.
site_dir: outputs/site
use_directory_urls: false # So that the built pages also open straight from the disk.
dev_addr: 127.0.0.1:8003 # The ports below it belong to serve, play and view.
watch: [README.md, CHANGELOG.md, src]
hooks: [scripts/site_pages.py]
extra_css: [site.css]

# Under --strict, each warning fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The theme would fetch its fonts from the network.
  icon:
    logo: material/grid
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - search.highlight
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

plugins:
  - search:
      # Also splits names at dots and brackets, so that "grade" finds phantom_gym.grade.
      separator: '[\s\-.,:=/()\[\]"]+'
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters: ["!^_"]
            heading_level: 3
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
            signature_crossrefs: true

nav:
  - Home: index.md
  - concepts.md
  - Tutorials:
      - Measure a model: tutorials/measure.md
      - Test your agent's memory: tutorials/memory.md
      - Train a model: tutorials/train.md
      - Build a new game: tutorials/new-game.md
  - Measuring:
      - bench.md
      - memory.md
      - evaluating.md
      - providers.md
  - Results:
      - results.md
      - diagnose.md
      - play.md
  - Training:
      - Trainers: training.md
      - rewards.md
      - datasets.md
  - Games:
      - games/ladders.md
      - games/hazard-odds.md
      - games/night-depot.md
      - games/phantom-grid.md
      - games/lake-maze-concentration.md
  - Methods and figures:
      - methods.md
      - findings.md
      - baselines.md
      - learning.md
      - performance.md
  - Reference:
      - Commands, options and tools: reference.md
      - api.md
      - server.md
      - extending.md
      - run-format.md
      - architecture.md
      - Changelog: changelog.md
