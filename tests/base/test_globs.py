from random import Random

import pytest
from wcmatch import glob as wcglob

import playbind.base.globs
from playbind.base.globs import (
    BadGlob,
    FileIndex,
    common_folder,
    could_match_in,
    could_overlap,
    escape,
    id_matcher,
    path_matches,
    unsupported,
    within,
)
from support.globs import FILES, some_glob, some_globs

FLAGS = wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.FORCEUNIX | wcglob.BRACE


@pytest.mark.parametrize(
    ("globs", "path", "expected"),
    [
        (["*.py"], "src/.tools/main.py", True),
        (["*.py"], ".hidden.py", True),
        (["*.py"], "main.pyc", False),
        (["src/*.py"], "src/deep/main.py", False),
        (["src/*.py"], "lib/src/main.py", False),
        (["src/**/*.py"], "src/main.py", True),
        (["./src/**"], "src/a/b", True),
        (["/Makefile"], "docs/Makefile", False),
        (["src\\api\\*.py"], "src/api/a.py", True),
        (["src/api"], "src/api/a.py", True),
        (["migrations/"], "db/migrations/1.sql", True),
        (["{app,lib}/*.{c,h}"], "lib/y.h", True),
        (["{*.c,docs/*.md}"], "deep/y.c", True),
        (["app/[id]/*.tsx"], "app/[id]/page.tsx", True),
        (["*.[ch]"], "a.h", True),
        (["*.py", "!tests/**"], "tests/a.py", False),
        (["!tests/**"], "src/a.py", True),
        ([], "a.py", False),
    ],
)
def test_path_globs(globs, path, expected):
    assert path_matches(globs, path) is expected


def test_an_anchored_glob_counts_from_the_root():
    assert path_matches(["*.md"], "README.md", anchored=True)
    assert not path_matches(["*.md"], "docs/a.md", anchored=True)


@pytest.mark.parametrize(
    ("glob", "matched", "not_matched"),
    [
        ("**/*.@(spec|test).ts", "src/a.spec.ts", "src/a.ts"),
        ("*.ts?(x)", "a.tsx", "a.tsxx"),
        ("*.ts?(x)", "a.ts", "a.js"),
        ("@(src/a|@(lib|bin))/*.c", "bin/a.c", "src/a.c"),
        ("app/@(shop)/**", "app/@(shop)/page.tsx", "app/(shop)/page.tsx"),
    ],
)
def test_extended_globs_that_choose(glob, matched, not_matched):
    assert path_matches([glob], matched)
    assert not path_matches([glob], not_matched)
    assert unsupported(glob) is None


def test_other_extended_globs_are_pointed_out():
    assert [unsupported(glob) for glob in ("src/!(a).ts", "+(a|b)", "a*(b)")] == ["!(a)", "+(a|b)", "*(b)"]


@pytest.mark.parametrize("glob", ["{a,b}" * 11, "@(a|b)" * 40])
def test_too_many_alternatives_are_refused(glob):
    with pytest.raises(BadGlob, match="more than 1000"):
        path_matches([glob], "a")


def test_no_glob_takes_exponential_time():
    assert not path_matches(["**/" * 30 + "*[a]" * 30 + "b"], "a/" * 30 + "b" + "a" * 60)


def test_a_glob_over_ids_agrees_with_wcmatch():
    random = Random(4)
    for _ in range(300):
        glob = some_glob(random)
        matcher = wcglob.compile([glob, glob.replace("[", "\\[")], flags=FLAGS)
        assert all(id_matcher(glob)(id) == matcher.match(id) for id in random.sample(FILES, 40)), glob
    assert id_matcher("Rev*", ignore_case=True)("review")
    assert not id_matcher("Rev*")("review")


def test_matching_agrees_with_wcmatch():
    random = Random(1)
    for _ in range(300):
        glob = some_glob(random)
        spellings = [one + end for one in (glob, glob.replace("[", "\\[")) for end in ("", "/**")]
        matcher = wcglob.compile(spellings, flags=FLAGS)
        for path in random.sample(FILES, 20):
            assert path_matches([glob], path, anchored=True) == matcher.match(path), (glob, path)


@pytest.mark.parametrize("name", ["[slug]", "!new", "{a,b}", "a*", "why?", "@(a|b)", "[[...all]]", "(shop)"])
def test_an_escaped_folder_matches_itself_alone(name):
    globs = [f"{escape(name)}/**"]
    assert path_matches(globs, f"{name}/a.py")
    assert not any(path_matches(globs, f"{other}/a.py") for other in ("s", "a", "ab", "whys", "new", "shop"))


@pytest.mark.parametrize(
    ("globs", "moved"),
    [
        ([], ["web/**"]),
        (["*.{c,h}", "./forms/**", "!/old/"], ["web/**/*.{c,h}", "web/forms/**", "!web/old"]),
        (["!*.md"], ["!web/**/*.md", "web/**"]),
        (["{*.c,docs/*.md}"], ["web/{**/*.c,docs/*.md}"]),
    ],
)
def test_within_counts_from_the_root(globs, moved):
    assert list(within("web", globs)) == moved


def test_within_keeps_the_meaning():
    random = Random(2)
    for _ in range(200):
        globs, folder = some_globs(random), random.choice(["web", "!new/[id]"])
        for path in random.sample(FILES, 10):
            assert path_matches(within(folder, globs), f"{folder}/{path}") == path_matches(globs, path), globs
            assert not path_matches(within(folder, globs), path)


@pytest.mark.parametrize(
    ("globs", "folder"),
    [
        (["web/forms/**"], "web/forms"),
        (["web/forms"], "web"),
        (["web/{a,b}/*.ts", "!api/**"], "web"),
        (["app/\\[slug\\]/**"], "app/[slug]"),
        (["web/**", "*.ts"], ""),
        (["!web/**"], ""),
        (["../web/**"], ""),
    ],
)
def test_common_folder(globs, folder):
    assert common_folder(globs) == folder


def test_overlap_is_never_denied_where_a_file_exists():
    random = Random(3)
    for _ in range(300):
        first, second = some_globs(random), some_globs(random)
        for path in (path for path in random.sample(FILES, 40) if path_matches(first, path)):
            folder = path.rpartition("/")[0]
            assert could_match_in(first, folder), (first, path)
            assert f"{folder}/".startswith(common_folder(first)), (first, path)
            assert could_overlap(first, second) or not path_matches(second, path), (first, second, path)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["web/**"], ["api/**"], False),
        (["{web,api}/**"], ["api/*.py"], True),
        (["*.sql"], ["src/**/*.py"], False),
        (["package.json"], ["src/**/*.py"], False),
        (["*.sql"], ["src/**"], True),
        (["*.js"], ["vendor/next.js/*.py"], True),
        (["vendor/next.js"], ["**/*.py"], True),
        (["*.py", "!tests/**"], ["tests/**/*.py"], False),
        (["web/old/**"], ["web/**", "!web/old/**"], False),
        (["app/[slug]/**"], ["app/\\[slug\\]/*.tsx"], True),
        (["*.py"], [], False),
    ],
)
def test_overlap(first, second, expected):
    assert could_overlap(first, second, trust_extensions=True) is expected


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        (["web/**"], True),
        (["*.py"], True),
        (["web/forms/**"], False),
        (["**/migrations/**"], False),
        (["/*.md"], False),
        (["*.py", "!web/**"], False),
    ],
)
def test_a_folder_stands_for_the_files_directly_in_it(globs, expected):
    assert could_match_in(globs, "web") is expected


@pytest.mark.parametrize(
    "glob",
    ["[a-c]", "[!a-c]", "[]a]", "[!]]", "[a-]", "[-a]", "[[:digit:]x]", "[![:alpha:]]", "[c-a]", "[.-0]"],
)
def test_classes_agree_with_wcmatch(glob):
    for character in "abcdxA1]-.^é/":
        expected = wcglob.globmatch(f"x{character}y", f"x{glob}y", flags=FLAGS)
        assert path_matches([f"/x{glob}y"], f"x{character}y") == expected, character


def test_ids_have_the_same_choices_as_paths():
    assert list(filter(id_matcher("rules/@(a|b)*"), ["rules/a1", "rules/c", "rules/b/c"])) == ["rules/a1"]


def test_the_index_finds_what_trying_every_file_does():
    random, index = Random(5), FileIndex(FILES)
    for _ in range(100):
        globs = some_globs(random)
        assert sorted(index.matching(globs)) == sorted(file for file in FILES if path_matches(globs, file))


@pytest.mark.parametrize("glob", ["pkg/p{}/**", "**/p{}/*.e*", "*.e{}", "pkg/*/f.e{}"])
def test_the_index_tries_each_file_only_for_its_own_rule(monkeypatch, glob):
    tried = []
    monkeypatch.setattr(playbind.base.globs, "path_matches", lambda globs, file: tried.append(file))
    files = [f"pkg/p{number}/f.e{number}" for number in range(50)]
    index = FileIndex(files)
    for number in range(50):
        list(index.matching([glob.format(number)]))
    assert tried == files
