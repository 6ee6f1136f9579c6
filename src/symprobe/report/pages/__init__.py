"""One module per kind of result, each with a function `page(results)`."""
