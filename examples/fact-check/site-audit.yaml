params: {pages: [string]}
steps:
  facts:
    for_each: params.pages
    uses: shared
    with: {text: item}
outputs: {pages: facts.results}
