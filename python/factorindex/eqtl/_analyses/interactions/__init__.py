"""Effects of variants that change with a context, such as age or cell type."""
