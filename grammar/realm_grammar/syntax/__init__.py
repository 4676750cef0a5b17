"""The syntax of expressions: text to tree, and tree to text."""
