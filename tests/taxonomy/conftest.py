import pytest

from experiments.taxonomy.scaling import WordOverlapModel, build_synthetic_taxonomy

THESAURUS = """
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix : <https://example.org/> .

:scheme a skos:ConceptScheme .
:plant a skos:Concept ; skos:prefLabel "plant"@en, "Pflanze"@de ; skos:inScheme :scheme ;
    skos:narrower :tree .
:food a skos:Concept ; skos:prefLabel "food"@en, "Essen"@de .
:tree a skos:Concept ; skos:prefLabel "tree"@en, "Baum"@de ; skos:altLabel "woody plant"@en ;
    skos:definition "A tall plant."@en ; skos:inScheme :scheme ;
    :code "007"^^xsd:integer ; :height "1.2345678912e0"^^xsd:double .
:olive-tree a skos:Concept ; skos:prefLabel "olive"@en ; skos:broader :tree .
:olive-fruit a skos:Concept ; skos:prefLabel "olive"@en ; skos:broader :food .
:herb a skos:Concept ; skos:prefLabel "herb" ; skos:broader :plant, :food .
"""


@pytest.fixture
def model():
    return WordOverlapModel()


@pytest.fixture(scope="session")
def synthetic_taxonomy():
    """Each label is its own word, followed by the first word of its parent's label."""
    return build_synthetic_taxonomy(150)


@pytest.fixture
def write_file(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.write_text(text, encoding=encoding, newline="")
        return path

    return write


@pytest.fixture
def thesaurus_path(write_file):
    return write_file("thesaurus.ttl", THESAURUS)
