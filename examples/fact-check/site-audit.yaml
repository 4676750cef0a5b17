id: site-audit
name: Every page of a site, checked
version: 1
params_schema:
  type: object
  required: [pages]
  properties:
    pages: {type: array, items: {type: string}}
outputs:
  pages: facts.results
steps:
  facts:
    uses: shared
    for_each: params.pages
    with: {text: item}
