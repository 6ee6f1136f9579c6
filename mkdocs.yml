# Zensical builds the manual from this: `make docs`.
site_name: symprobe
use_directory_urls: false  # so that site/index.html opens without a server
docs_dir: build/manual  # which scripts/gather_manual.py fills

validation: {invalid_links: true, invalid_link_anchors: true}

theme:
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]
  palette:
    - {media: "(prefers-color-scheme: light)", scheme: default}
    - {media: "(prefers-color-scheme: dark)", scheme: slate}

extra_css: [tables.css]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 2}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [unpack_typeddict]
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - symprobe: README.md
      - install.md
      - concepts.md
      - glossary.md
  - Gallery:
      - tutorials/README.md
      - tutorials/own-agent.md
      - tutorials/recurrent-agent.md
      - tutorials/during-training.md
      - tutorials/lopsided-robot.md
      - tutorials/own-environment.md
      - tutorials/own-task.md
      - tutorials/own-recording.md
      - tutorials/trials.md
      - tutorials/image-model.md
      - tutorials/language-model.md
      - tutorials/text-encoder.md
  - Your data:
      - agents.md
      - models.md
      - robots.md
      - recordings.md
      - language-models.md
      - formats.md
  - Your task:
      - tasks.md
      - symmetries.md
  - The answer:
      - reports.md
      - method.md
  - Experiments:
      - studies.md
      - learners.md
      - atari.md
      - clusters.md
      - claims.md
      - benchmarks.md
  - Python:
      - api.md
      - reference.md
  - The project:
      - architecture.md
      - contributing.md
      - CHANGELOG.md
