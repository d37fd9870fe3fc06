"""KEML (Wang, Qiu, Huang and He, AAAI 2021): the relation between two terms."""
