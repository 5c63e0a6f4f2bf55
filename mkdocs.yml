site_name: structmargin
site_description: Fast structural SVMs, with a proof of how near the optimum each model is
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [tables.css]
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Start: index.md
  - Tasks:
      - Classes: multiclass.md
      - Taxonomies: taxonomy.md
      - Sets of labels: multilabel.md
      - Tagging text: tagging.md
      - Sequences in Python: sequence.md
      - Alignment: alignment.md
      - Homology: homology.md
      - Searching a database: search.md
      - Parsing: grammar.md
      - Graphs: graph.md
      - Your own structure: own-structure.md
      - Losses for PyTorch: torch.md
      - Incomplete labels: incomplete.md
      - Carrying on from a model: updating.md
  - Using it:
      - The command line: command-line.md
      - Objectives, the certificate and C: objectives.md
      - The default solver: solver.md
      - Reports and plots: reports.md
      - Clusters: distributed.md
      - Serving: serving.md
  - Moving from:
      - SVM^struct: from-svmstruct.md
      - pystruct: from-pystruct.md
      - CRFsuite: from-crfsuite.md
  - Evidence:
      - Benchmarks: benchmarks.md
      - The paper's results: paper.md
      - Data sets: data.md
  - Reference:
      - API: api.md
      - Formats: formats.md
      - Limits: limits.md
      - The model file: model-file.md
      - Architecture: architecture.md
