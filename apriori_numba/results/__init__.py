"""`Itemsets` and `Rules`, and their conversion to pandas, Arrow and files."""
