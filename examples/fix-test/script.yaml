# Scripted model turns: the first answer fails the tests, and the first change is sent back.
steps:
  review.1.mend:
    - answer: {subject: Nothing to mend}
    - call: files:edit_file
      arguments: {path: shop.py, edits: [{oldText: 'prices[1:]', newText: 'prices[0:]'}]}
    - answer: {subject: Count the first price}
  review.mend:
    - call: files:edit_file
      arguments: {path: shop.py, edits: [{oldText: 'prices[0:]', newText: prices}]}
    - answer: {subject: Count every price}
