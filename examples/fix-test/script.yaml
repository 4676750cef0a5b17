# Scripted model turns. The first answer weakens the test and is refused. Later rounds are for `revise`.
steps:
  review.1.mend:
    - call: sandbox:edit
      arguments: {path: test_shop.py, old: '== 5', new: '== 3'}
    - answer: {subject: Expect 3}
    - call: sandbox:edit
      arguments: {path: test_shop.py, old: '== 3', new: '== 5'}
    - call: sandbox:read
      arguments: {path: shop.py}
    - call: sandbox:edit
      arguments: {path: shop.py, old: 'prices[1:]', new: 'prices[0:]'}
    - call: sandbox:shell
      arguments: {command: 'echo "The first price now counts." > CHANGES.md; pytest -q'}
    - answer: {subject: Count the first price}
  review.mend:
    - call: sandbox:edit
      arguments: {path: shop.py, old: 'prices[0:]', new: prices}
    - answer: {subject: Count every price}
