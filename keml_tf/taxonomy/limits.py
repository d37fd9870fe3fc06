"""The size limits of taxonomies and term lists."""

MAX_CONCEPT_COUNT = 100_000
MAX_FILE_SIZE = 200 * 10**6  # bytes; rdflib needs about 30 times as much memory
MAX_TERM_LENGTH = 200  # characters
