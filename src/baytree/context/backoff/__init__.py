"""Context trees whose laws back off to those of shorter contexts, for large alphabets."""
