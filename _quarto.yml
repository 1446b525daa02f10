project:
  type: default
  output-dir: _site
  render: [refresh.qmd]

# Rendering is the run, so nothing may be skipped or kept from an earlier one.
execute:
  freeze: false
  cache: false
  daemon: false
  echo: false
  warning: false

jupyter: python3

format:
  html:
    output-file: index.html
    minimal: true
    theme: none
    html-math-method: mathml
    html-table-processing: none
    include-in-header:
      text: <link rel="icon" href="data:,">
