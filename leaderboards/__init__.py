"""Result records, and the tables, plots and page made from them."""
