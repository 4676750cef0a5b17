id: site-audit
name: Every page of a site, checked
version: 1
params_schema:
  type: object
  required: [pages]
  properties:
    pages: {type: array, items: {type: string}}
outputs:
  pages: context.resources.facts.results
steps:
  facts:
    uses: shared
    for_each: run.params.pages
    with: {text: item}
