"""Thesaurus work: reading and writing taxonomies, placing terms, auditing links and induction."""
