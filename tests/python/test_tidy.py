"""Joining sources for clang-tidy hides none of their findings, and adds none."""

import pytest

from tools import tidy
from tools.tidy_batches import batches_of, declared_names


def written(folder, *texts):
    paths = [folder / f"{number}.cpp" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    return paths


def test_names_are_those_that_a_namespace_declares():
    text = """
namespace burnish {
constexpr int64_t kTile = 16;
struct Rows {
  int64_t stride;
};
std::vector<const Node*> readers_of(const Graph& graph) {
  const int count = 0;
}
void Constant::release() const {}
TEST(Suite, Name) {}
"""
    assert declared_names(text) == {"kTile", "Rows", "readers_of"}


def test_sources_that_would_clash_are_kept_apart(tmp_path):
    a, again, macro, b, c = written(tmp_path, "int a();", "int a();", "#define b a\n", "int b();", "int c();")
    assert batches_of([a, again, macro, b, c], 2) == [[macro], [a, b], [again, c]]


@pytest.mark.parametrize(
    ("second", "fails"),
    [
        ("int second() { return 2; }", False),
        ("int first() { return 2; }", False),
        ("int Second() { return 2; }", True),
        ("namespace a {\nstruct Unused {};\n}\nusing a::Unused;", True),
    ],
    ids=["clean", "clash", "naming", "check of the main file only"],
)
def test_a_batch_fails_only_on_the_source_with_a_finding(tmp_path, second, fails):
    (tmp_path / ".clang-tidy").write_bytes((tidy.ROOT / ".clang-tidy").read_bytes())
    sources = written(tmp_path, "int first() { return 1; }", second)
    jobs = [tidy.Job(source, tuple(tidy.DEFAULT_FLAGS), source.with_suffix(".passed")) for source in sources]
    assert tidy.failures_in(jobs) == ([jobs[1]] if fails else [])
    assert [job.passed_mark.exists() for job in jobs] == [True, not fails]
