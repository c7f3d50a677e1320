"""Ranking."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbind.deliver.paths import Paths
from playbind.deliver.ranking import ActivityIndex, LeftOut
from playbind.format.bundle import Route
from support.corpus import CORPUS


def route(name, description="Work.", *examples, **keys):
    return Route(name=name, description=description, path="", choose_for=examples, **keys)


def names(index, request, *paths):
    return [match.route.name for match in index.search(request, Paths(paths))]


ROUTES = [
    route("debug", "Find the cause of a crash.", "the login test fails", "why is the total wrong"),
    route("release", "Publish a version.", "tag the new version", "ship it to the café"),
    route("zh-db", "修改数据库的表结构", "给用户表加一列"),
    route("zh-docs", "编写使用文档", "更新README安装说明"),
    route("uk-translate", "Перекласти рядки інтерфейсу."),
    route("uk-memory", "Зменшити використання пам’яті."),
    route("hi-test", "परीक्षण लिखें"),
]
INDEX = ActivityIndex(ROUTES)


@pytest.mark.parametrize(
    ("request_", "name"),
    [
        ("it crashed", "debug"),
        ("ＰＵＢＬＩＳＨＩＮＧ", "release"),
        ("publsh a verison", "release"),
        ("cafe", "release"),
        ("请帮我迁移数据库", "zh-db"),
        ("安装步骤不对", "zh-docs"),
        ("readme", "zh-docs"),
        ("表", "zh-db"),
        ("ПЕРЕКЛАД меню", "uk-translate"),
        ("витік пам'ять", "uk-memory"),
        ("витік памʼяті", "uk-memory"),
        ("परीक्षण", "hi-test"),
        ('NOT "crash OR NEAR(a b) name:* ^ {x} -', "debug"),
        ("crash\0\ud800" + "a" * 100_000, "debug"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_request_in_any_form_finds_its_activity(request_, name):
    assert names(INDEX, request_)[0] == name


@pytest.mark.parametrize("request_", ["", "  ", "*", '"', "🙂", "qqqq"])
def test_nothing_is_ranked_without_a_match(request_):
    assert names(INDEX, request_) == names(ActivityIndex([]), "crash") == []


@given(st.text())
def test_any_text_is_a_request(text):
    scores = [match.score for match in INDEX.search(text)]
    assert scores == sorted(scores, reverse=True)
    assert all(score > 0 for score in scores)


@pytest.mark.parametrize("request_", ["the login test fails", "the wrong version fails"])
def test_leaving_an_example_out_equals_never_having_it(request_):
    never = ActivityIndex(
        [route("debug", "Find the cause of a crash.", "why is the total wrong"), *ROUTES[1:]]
    )
    left = INDEX.search(request_, without=LeftOut("debug", "the login test fails"))
    assert {one.route.name: one.score for one in left} == pytest.approx(
        {one.route.name: one.score for one in never.search(request_)}
    )


def test_a_repeated_example_cannot_vouch_for_itself():
    index = ActivityIndex([route("a", "Work.", "Purple zebra!", "purple zebra")])
    assert index.search("purple zebra", without=LeftOut("a", "purple zebra")) == []


def test_ties_break_by_name_and_a_path_favours_without_excluding():
    index = ActivityIndex(
        [route("c", "Fix.", applies_to=("web/**",)), route("b", "Fix."), route("a", "Fix.")]
    )
    assert names(index, "fix") == names(index, "fix", "api/x.py") == ["a", "b", "c"]
    assert names(index, "fix", "web/x.ts") == ["c", "a", "b"]
    assert names(index, "qqqq", "web/x.ts") == ["c"]


def test_not_for_and_on_request_are_not_searched():
    index = ActivityIndex([route("a", not_for=("zebra",)), route("b", "Zebra.", on_request=True)])
    assert names(index, "zebra") == []


def test_a_long_request_among_many_activities_keeps_its_rare_words():
    common = " ".join(f"word{number}" for number in range(100))
    index = ActivityIndex(route(f"job-{number}", f"{common} case{number}") for number in range(200))
    assert names(index, f"{common} case117")[0] == "job-117"


@pytest.mark.parametrize(("file", "least"), [("sgd.json", 0.96), ("clinc.json", 0.89)])
def test_quality_on_public_requests(file, least):
    path = CORPUS.with_name("routing") / file
    if not path.exists():
        pytest.skip("the labelled requests are not here")
    data = json.loads(path.read_text(encoding="utf-8"))
    index = ActivityIndex(
        route(name, one["description"], *one["choose_for"]) for name, one in data["routes"].items()
    )
    found = sum(label in names(index, request)[:3] for request, label in data["test"])
    assert found / len(data["test"]) >= least
