site_name: convexlin
site_description: Convex models of machine learning, with a certificate for every answer
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
exclude_docs: "*.py"
validation: {anchors: warn, omitted_files: warn}
hooks: [docs/site_hooks.py]
markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - pymdownx.arithmatex: {generic: true}
extra_css: [site.css]
extra_javascript:
  - https://cdn.jsdelivr.net/npm/mathjax@3/es5/tex-mml-chtml.js
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            show_bases: false
            merge_init_into_class: true
            inherited_members: [solve, verify, save, objective, certificate, solver, form, history]
            heading_level: 3
            extensions: ["docs/site_hooks.py:FenceVerbatim", "docs/site_hooks.py:LazyExports"]
            docstring_options: {warn_unknown_params: false}
nav:
  - Start:
      - Overview: README.md
      - hand-written.md
      - teaching.md
      - estimators.md
      - models.md
      - upgrading.md
  - Tasks:
      - composing.md
      - duality.md
      - marking.md
      - typesetting.md
      - pictures.md
      - command-line.md
      - saved-models.md
      - gpu.md
      - dask.md
  - Reference:
      - certificates.md
      - solvers.md
      - limits.md
      - performance.md
      - svm-family.md
      - kernel-family.md
      - textbook.md
      - files.md
      - api.md
      - architecture.md
  - Course:
      - About the course: course/README.md
      - 1. Least squares: course/01-least-squares.md
      - 2. Gradient descent: course/02-gradient-descent.md
      - 3. Logistic regression: course/03-logistic-regression.md
      - 4. The maximum margin: course/04-maximum-margin.md
      - 5. Slacks, the hinge and the budget: course/05-soft-margin.md
      - 6. Duality and the KKT conditions: course/06-duality.md
      - 7. Kernels: course/07-kernels.md
      - 8. Common slips: course/08-common-slips.md
      - 9. The kernel family: course/09-kernel-family.md
      - 10. Sensitivity and shadow prices: course/10-shadow-prices.md
      - 11. When strong duality fails: course/11-duality-gaps.md
      - 12. Your own model: course/12-your-own-model.md
