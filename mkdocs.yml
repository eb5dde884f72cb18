# Nothing is fetched, at build time or in the browser: no web fonts, no scripts and no inventories.
site_name: Canonode
site_description: Turns a graph's tables into one vector for each node, without labels.
strict: true
use_directory_urls: false  # So that the pages open from the disk too.
exclude_docs: |
  /_site/
not_in_nav: |
  /repository/
hooks: [docs/_site/hooks.py]
watch: [src]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: readthedocs
  highlightjs: false  # It would be fetched. Pygments colours the code at build time.
  navigation_depth: 3
extra_css: [site.css]

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc:
      permalink: true
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # As on a Git host.

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false  # The source is only read, so the build does not wait for torch.
            docstring_options: {trim_doctest_flags: false}
            docstring_section_style: list
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            line_length: 100
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_source: false

nav:
  - Overview: index.md
  - Tutorial:
      - tutorial.md
  - How-to:
      - how-to/features.md
      - how-to/recommendations.md
      - how-to/database.md
      - how-to/next-day.md
      - how-to/larger-than-memory.md
      - how-to/reproduce-the-paper.md
      - choosing.md
  - Reference:
      - command-line.md
      - Python API:
          - Overview: python.md
          - api/graphs.md
          - api/embedding.md
          - api/methods.md
          - api/vectors.md
          - api/answers.md
          - api/recommender.md
          - api/judging.md
          - api/research.md
          - api/nn.md
          - api/errors.md
      - your-data.md
      - columns.md
      - edges.md
      - databases.md
      - evaluating.md
      - report.md
      - answers.md
      - recommending.md
      - scikit-learn.md
      - next-day.md
      - large-graphs.md
      - stores.md
      - formats.md
      - benchmarks.md
      - paper-tables.md
      - bench.md
  - Explanation:
      - default-method.md
      - cca-ssg.md
      - theory.md
      - classical-cca.md
      - baselines.md
      - architecture.md
