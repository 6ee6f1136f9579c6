"""One module per command, each with a function `page(outcome)`. A study has its own."""
