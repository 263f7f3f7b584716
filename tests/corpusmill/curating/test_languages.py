import pytest
from hypothesis import given

from corpusmill.articles import Articles
from corpusmill.curating.languages import LanguageFinder, known_languages
from tests.corpora import mixed_texts
from tests.crawls import ENGLISH, JAPANESE

FIND = LanguageFinder()


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("渡船六点开出，大家都在码头上等着。", "zh"),
        ("渡船六點開出，大家都在碼頭上等著。", "zh"),
        ("萬歲", "zh"),
        ("用 Docker Compose 部署 PostgreSQL 和 Redis cluster 的时候要注意 volume 权限", "zh"),
        (
            "《千与千寻》（千と千尋の神隠し）是吉卜力工作室制作的一部动画电影，上映以后很受欢迎。",
            "zh",
        ),
        (JAPANESE, "ja"),
        ("東京都知事選挙への立候補を表明した広島県安芸高田市長", "ja"),
        ("배는 여섯 시에 출발합니다.", "ko"),
        (ENGLISH, "en"),
        (ENGLISH + " They call it 夜市.\0\x85\uffff", "en"),
        ("Die Fähre legt um sechs Uhr ab, und alle warten schon am Hafen.", "de"),
        ("12 345 ...", "und"),
    ],
)
def test_a_text_gets_its_language(text, language):
    assert FIND(Articles.from_texts([text]))[0] == [language]


@given(mixed_texts)
def test_any_text_gets_a_known_code_and_a_share(texts):
    languages, scores = FIND(Articles.from_texts(texts))
    assert {*languages} <= known_languages() | {"und"}
    assert len(scores) == len(texts)
    assert all(0 <= score <= 1 for score in scores)
