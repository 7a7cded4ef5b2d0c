site_name: w2rate
site_dir: build/site
strict: true
use_directory_urls: false # so that the site opens from the disk
hooks: [tools/site_hooks.py]

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer]
extra_css: [docs/site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            docstring_options: {warn_missing_types: false}
            extensions: [tools/site_defaults.py]
            filters: ["!^_", "!^setting_types$"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

# Paths are from the repository's root. The hooks add the benchmarks.
nav:
  - Overview: README.md
  - docs/install.md
  - Jobs:
      - docs/words.md
      - Event logs: docs/events.md
      - Sequences: docs/sequences.md
      - docs/processes.md
      - docs/documents.md
      - docs/classifier.md
  - docs/input.md
  - docs/deploying.md
  - docs/gensim.md
  - docs/maths.md
  - docs/architecture.md
  - docs/limits.md
  - docs/file-format.md
  - Reference:
      - docs/reference/words.md
      - docs/reference/events.md
      - docs/reference/documents.md
      - docs/reference/classifier.md
      - docs/reference/evaluation.md
      - docs/reference/other.md
      - docs/reference/cli.md
      - docs/reference/files.md
  - CHANGELOG.md
