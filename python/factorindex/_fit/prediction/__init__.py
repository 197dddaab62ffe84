"""The mean, quantiles and density of y for new rows."""
