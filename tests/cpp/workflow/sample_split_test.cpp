#include "workflow/samples/sample_split.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/atomic_file.h"
#include "base/format.h"
#include "base/temporary_folder.h"
#include "formats/npz.h"
#include "support/byte_host.h"

namespace burnish {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::SizeIs;
using Indices = std::vector<int64_t>;

constexpr int64_t kNoLimit = 1 << 30;

std::vector<Indices> lists_of(const SampleSplit& split) { return {split.calibration, split.selection, split.held_out}; }

class SampleSplitTest : public testing::Test {
 protected:
  Samples texts(const std::string& table, const Dim& rows = Dim::symbol("batch")) {
    write_file(folder_.path() / "tokenizer.json", R"({"model": {"type": "WordPiece", "vocab": {"[UNK]": 0}}})");
    write_file(folder_.path() / "a.csv", table);
    const Signature signature{.inputs = {{"input_ids", {DType::kInt64, Shape{rows, Dim::symbol("length")}}}}};
    return {host_, signature, folder_.path(), folder_.path() / "a.csv"};
  }

  // Of ten tokens each.
  Samples numbered(int count, int distinct) {
    std::string table = "text\n";
    for (int i = 0; i < count; ++i) table += text("line {:05}\n", i % distinct);
    return texts(table);
  }

  // Of ten tokens each, with the queries taking turns.
  Samples pairs(int queries, int passages) {
    std::string table = "query,passage\n";
    for (int i = 0; i < queries * passages; ++i) table += text("q{:04},p{:04}\n", i % queries, i / queries);
    return texts(table);
  }

  ByteHost host_;
  TemporaryFolder folder_;
};

TEST_F(SampleSplitTest, NoCopyOfASampleIsInTwoLists) {
  const Samples samples = numbered(100, 33);
  EXPECT_EQ(distinct_samples(samples), 33);
  std::set<std::string> seen;
  for (const Indices& list : lists_of(split_samples(samples, kNoLimit))) {
    EXPECT_THAT(list, SizeIs(11));
    for (const int64_t sample : list) EXPECT_TRUE(seen.insert(samples.texts()[sample].first).second);
  }
  EXPECT_THAT(lists_of(split_samples(numbered(9, 1), kNoLimit)), ElementsAre(SizeIs(0), SizeIs(0), SizeIs(1)));
}

TEST_F(SampleSplitTest, AShortListStillCoversSortedAndAlternatingData) {
  for (const int count : {60, 300, 1000}) {
    const Samples samples = numbered(count, count);
    EXPECT_THAT(lists_of(split_samples(samples, 1)), Each(SizeIs(12)));
    for (const Indices& list : lists_of(split_samples(samples, 165))) {
      std::set<int64_t> quarters;
      std::set<int64_t> turns;
      for (const int64_t sample : list) {
        quarters.insert(4 * sample / count);
        turns.insert(sample % 3);
      }
      EXPECT_THAT(list, SizeIs(16));
      EXPECT_THAT(quarters, SizeIs(4));
      EXPECT_THAT(turns, SizeIs(3));
    }
  }
}

TEST_F(SampleSplitTest, AQuerysPairsStayTogether) {
  const Samples samples = pairs(9, 100);
  std::set<int64_t> taken;
  for (const Indices& list : lists_of(split_samples(samples, 720))) {
    std::set<int64_t> queries;
    for (const int64_t sample : list) queries.insert(sample % 9);
    EXPECT_THAT(queries, SizeIs(3));
    for (const int64_t query : queries) EXPECT_TRUE(taken.insert(query).second);
  }
  std::map<int64_t, int> passages;
  for (const int64_t sample : split_samples(samples, 480).held_out) ++passages[sample % 9];
  EXPECT_THAT(passages, ElementsAre(testing::Pair(testing::_, 24), testing::Pair(testing::_, 24)));
  EXPECT_THAT(lists_of(split_samples(pairs(2, 30), kNoLimit)), Each(SizeIs(20)));
}

TEST_F(SampleSplitTest, GroupsHaveLikeLengthsOrTheRowsThatTheModelFixes) {
  const std::string table = text("text\n{}\na\n{}\nbb\nccc\n", std::string(500, 'x'), std::string(200, 'y'));
  const Indices all = {0, 1, 2, 3, 4};
  EXPECT_EQ(group_samples(texts(table), all), (std::vector<Indices>{{1, 3, 4}, {2}, {0}}));
  EXPECT_EQ(group_samples(texts(table, 2), all), (std::vector<Indices>{{1, 3}, {4, 2}, {0, 0}}));
}

TEST_F(SampleSplitTest, RowsOfArraysAreSamplesOfOneToken) {
  write_npz(std::vector<NamedTensor>{{"x", Tensor::of<float>({4, 2}, {1, 2, 3, 4, 1, 2, 1, 3})}},
            folder_.path() / "a.npz");
  const Signature signature{.inputs = {{"x", {DType::kFloat32, Shape{Dim::symbol("n"), 2}}}}};
  const Samples samples(host_, signature, "", folder_.path() / "a.npz");
  EXPECT_EQ(distinct_samples(samples), 3);
  EXPECT_EQ(first_samples(samples, Indices{3, 1, 0}, 2, 1), (Indices{3, 1}));
}

}  // namespace
}  // namespace burnish
