import pytest

from keml_tf import UserError
from keml_tf.pipeline import job_builder
from keml_tf.pipeline.request import TrainingRequest

TERMS = {
    "german": "Eiche Baum Rad Wagen Hund Tier Apfel Frucht Stuhl Möbel Messer Werkzeug Fenster "
    "Haus Blatt Pflanze Katze Säugetier Brot Speise Geige Schuh Kleidung Fluss",
    "english": "oaks trees wheel cars dog animal apple fruit chair furniture knife tool window "
    "house leaf plant cat mammal bread food violin shoe clothing graphene",
    "chinese": "橡树 树 轮子 汽车 狗 动物 苹果 水果 椅子 家具 刀 工具 窗户 房子 叶子 植物 猫 "
    "哺乳类 面包 食物 提琴 鞋 衣服 河",
}


def build_job(terms_name, run_directory, **options):
    terms = TERMS[terms_name].split()
    rows = [(x, y, "pq"[index % 2]) for index, x in enumerate(terms) for y in terms[:3] if x != y]
    return job_builder.build_job(TrainingRequest(run_directory, rows, options, last_stage="kb"))


@pytest.mark.parametrize("options", [{}, {"preset": "paper"}, {"preset": "best"}], ids=str)
@pytest.mark.parametrize("language", ["german", "chinese"])
def test_other_languages_need_a_language(language, options, tmp_path):
    with pytest.raises(UserError, match=r"are in English WordNet.*--language=de"):
        build_job(language, tmp_path, **options)


@pytest.mark.parametrize(
    ("language", "options", "pretrained"),
    [
        ("english", {}, "base"),
        ("german", {"language": "en"}, "base"),
        ("german", {"language": "de"}, "none"),
        ("german", {"kb_size": 0}, "none"),
    ],
    ids=str,
)
def test_english_or_declared_terms_are_accepted(language, options, pretrained, tmp_path):
    assert build_job(language, tmp_path, **options).settings.pretrained == pretrained
