#include "measure/data_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/temporary_folder.h"
#include "formats/npz.h"
#include "support/errors.h"

namespace burnish {

void PrintTo(const TextSample& sample, std::ostream* out) {
  *out << sample.first << " | " << sample.second.value_or("-");
}

namespace {

using namespace std::string_view_literals;
using testing::HasSubstr;
using Names = std::vector<std::string>;
using Texts = std::vector<TextSample>;

DataFile read(const std::string& name, std::string_view contents, const Names& columns = {},
              const std::string& label_column = "") {
  const TemporaryFolder folder;
  write_file(folder.path() / name, contents);
  DataSource source(folder.path() / name);
  source.columns = columns;
  source.label_column = label_column;
  return read_data_file(source);
}

std::string refusal(const std::string& name, std::string_view contents) {
  try {
    read(name, contents);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(DataFile, ReadsLinesHoweverTheyWereSaved) {
  const Texts expected{{"é €"}, {"b"}};
  for (const std::string_view contents : {
           "é €\nb"sv,
           "\xEF\xBB\xBFé €\r\n\r\n  \r\nb\r\n\x1A"sv,
           "é €\rb\r"sv,
           "\xE9 \x80\nb\n"sv,
           "\xFF\xFE\xE9\0 \0\xAC\x20\r\0\n\0b\0"sv,
           "\xFE\xFF\0\xE9\0 \x20\xAC\0\n\0b"sv,
           "\xE9\0 \0\xAC\x20\n\0b\0"sv,
       }) {
    EXPECT_EQ(read("A.TXT", contents).texts, expected) << contents;
  }
  EXPECT_EQ(read("a.txt", "\xFF\xFE\x3D\xD8\x00\xDE"sv).texts, Texts{{"😀"}});
}

TEST(DataFile, RefusesWhatIsNotText) {
  EXPECT_THAT(refusal("a.txt", "é\ncaf\xE9\n"), HasSubstr("line 2 is not UTF-8"));
  EXPECT_THAT(refusal("a.txt", "\xEF\xF0\xE8\xE2\xE5\xF2\n"), HasSubstr("line 1 is not UTF-8"));
  EXPECT_THAT(refusal("a.txt", "PK\3\4\0 and so on"sv), HasSubstr("not a text file"));
  EXPECT_THAT(refusal("a.txt", "\xFF\xFE\x3D\xD8"sv), HasSubstr("UTF-16 text is broken"));
  EXPECT_THAT(refusal("a.xlsx", "x"), HasSubstr("expected a .txt, .csv"));
  for (const char* name : {"a.txt", "a.csv", "a.jsonl"}) EXPECT_THAT(refusal(name, " \n\n"), HasSubstr("no samples"));
  EXPECT_THAT(refusal("a.csv", "text\n"), HasSubstr("no samples"));
}

TEST(DataFile, FindsTheTextColumn) {
  const Texts expected{{"Good, very \"good\""}, {"Too\nlong; dull"}};
  const std::pair<std::string_view, std::string_view> tables[] = {
      {"id,Text\n1,\"Good, very \"\"good\"\"\"\n2,\"Too\nlong; dull\"\n", "column 'Text'"},
      {"1,\"Good, very \"\"good\"\"\"\n,\n2, \"Too\r\nlong; dull\" \n", "column 2"},
      {"opinion;stars\nGood, very \"good\";4,5\n\"Too\nlong; dull\";1\n", "column 'opinion'"},
      {"sep=|\nMy reviews|\n\nid|review\n1|Good, very \"good\"\nid|review\n2|\"Too\nlong; dull\"", "column 'review'"},
      {"text\n\"Good, very \"\"good\"\"\"\n\"Too\nlong; dull\"", "column 'text'"},
      {"\"Good, very \"\"good\"\"\"\n\"Too\nlong; dull\"", "column 1"},
  };
  for (const auto& [contents, choice] : tables) {
    const DataFile data = read("a.csv", contents);
    EXPECT_EQ(data.texts, expected) << contents;
    EXPECT_EQ(data.choice, choice);
  }
}

TEST(DataFile, FindsPairs) {
  const Texts expected{{"who won?", "\"Nobody\" did, he said"}, {"why not?", "\"It rained"}};
  const DataFile named = read("a.tsv", "passage\tquery\n\"Nobody\" did, he said\twho won?\n\"It rained\twhy not?\n");
  EXPECT_EQ(named.texts, expected);
  EXPECT_EQ(named.choice, "columns 'query' and 'passage'");
  EXPECT_EQ(read("a.tsv", "who won?\t\"Nobody\" did, he said\t1\nwhy not?\t\"It rained\t0\n").texts, expected);
}

TEST(DataFile, LeavesOutWhatSurroundsATable) {
  const Texts expected{{"It was good"}, {"It was not"}};
  EXPECT_EQ(read("a.csv", "```csv\nopinion,stars\nIt was good,4\nIt was not,1\nTotal,5\n```\n").texts, expected);
  EXPECT_EQ(read("a.csv", "Words,Marks,\nopinion,stars,likes\nIt was good,4,0\nIt was not,1,0\n").texts, expected);
  EXPECT_EQ(read("a.csv", "Words,Marks\nopinion,stars\nIt was good,4\nIt was not,1\n").texts, expected);
  EXPECT_EQ(read("a.tsv", "id;text\n1;It was good\n2;It was not\n3;\n").texts, expected);
}

TEST(DataFile, StopsWhereATableIsAmbiguous) {
  EXPECT_THAT(refusal("a.csv", "title,summary\nA big day,It went well\n"),
              HasSubstr("any of columns 'title' and 'summary'; name one column 'text'"));
  EXPECT_THAT(refusal("a.csv", "id,text\n1,well, well\n"), HasSubstr("line 2 has 3 cells, but line 1 has 2"));
  EXPECT_THAT(refusal("a.csv", "It was long, and it was dull.\nIt was fun.\n"), HasSubstr("line 2 has 1 cells"));
  EXPECT_THAT(refusal("a.csv", "id,text\n1,\"cut sho"), HasSubstr("opens on line 2 is never closed"));
  EXPECT_THAT(refusal("a.csv", "1,2\n3,4\n"), HasSubstr("none of its 2 columns holds text"));
}

TEST(DataFile, TakesTheColumnsThatAreNamed) {
  constexpr std::string_view kTable = "Résumé\n\nid;Title;RÉSUMÉ\n1;A big day;It went well\n";
  EXPECT_THAT(refusal("a.csv", kTable), HasSubstr("--column"));
  EXPECT_EQ(read("a.csv", kTable, {"résumé"}).texts, Texts{{"It went well"}});
  EXPECT_EQ(read("a.csv", kTable, {"3", "title"}).texts, (Texts{{"It went well", "A big day"}}));
  EXPECT_EQ(read("a.csv", "query,passage\nwho won,we did\n", {"passage"}).texts, Texts{{"we did"}});
  EXPECT_EQ(read("a.csv", "a b,c d,e f\n", {"2"}).texts, Texts{{"c d"}});
  EXPECT_EQ(read("a.csv", "opinion\nfine\n", {"Opinion"}).texts, Texts{{"fine"}});
  EXPECT_EQ(read("a.csv", "Text,text\none,two\n", {"text"}).texts, Texts{{"two"}});
  EXPECT_EQ(read("a.txt", "id\tnote\n1\tfine\n", {"note"}).texts, Texts{{"fine"}});
  EXPECT_EQ(read("a.jsonl", R"({"n": 1, "a": "one", "b": "two"})", {"B", "2"}).texts, (Texts{{"two", "one"}}));
  EXPECT_EQ(read("a.jsonl", R"(["one", "two", 3])", {"2"}).texts, Texts{{"two"}});
}

TEST(DataFile, RefusesColumnsThatAreNotThere) {
  EXPECT_ERROR(read("a.csv", "id,text\n1,a b\n", {"body"}), "no column 'body'; the file has columns 'id' and 'text'");
  EXPECT_ERROR(read("a.csv", "id,text\n1,a b\n", {"0"}), "numbered from 1 to 2");
  EXPECT_ERROR(read("a.csv", "1,a b\n", {"body"}), "found no header that names 'body'");
  EXPECT_ERROR(read("a.csv", "Text,text\none,two\n", {"TEXT"}), "could be any of columns 1 and 2");
  EXPECT_ERROR(read("a.csv", "id,text\n1,a b\n", {}, "gold"), "--label-column: there is no column 'gold'");
  EXPECT_ERROR(read("a.csv", "id,text\n1,a b\n", {"text"}, "2"), "both the text and its label");
  EXPECT_ERROR(read("a.txt", "a b\n", {"1"}), "--column is for a table");
}

TEST(DataFile, FindsLabels) {
  const DataFile usual = read("a.csv", "My Words,Label\nIt was good,very good\n,bad\nIt was not,\n");
  EXPECT_EQ(usual.texts, (Texts{{"It was good"}, {"It was not"}}));
  EXPECT_EQ(usual.labels->cells, (Names{"very good", ""}));
  EXPECT_EQ(read("a.tsv", "It was good\tvery good\n", {}, "2").labels->cells, Names{"very good"});
  EXPECT_FALSE(read("a.csv", "text,stars\nIt was good,5\n").labels);
  const DataFile objects = read("a.jsonl", R"({"text": "a", "label": 1}
{"text": "b", "label": ["x", "y"]}
{"text": "c", "label": null})");
  EXPECT_EQ(objects.labels->cells, (Names{"1", "[x, y]", ""}));
}

TEST(DataFile, TakesLabelsFromAnArrayThatIsNoInput) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "a.npz";
  write_npz(std::vector<NamedTensor>{{"x", Tensor::of<float>({2}, {1, 2})}, {"y", Tensor::of<int64_t>({2}, {7, 0})}},
            path);
  const DataFile labelled = read_data_file(path, {.all = {"x"}});
  EXPECT_EQ(labelled.arrays.size(), 1);
  EXPECT_EQ(labelled.labels->cells, (Names{"7", "0"}));
  EXPECT_FALSE(read_data_file(path, {.all = {"x", "y"}}).labels);
}

TEST(DataFile, ReadsJsonLines) {
  const DataFile objects = read("a.jsonl", "{\"id\": \"a 1\", \"text\": \"one\"}\n\n{\"text\": \"two\", \"n\": 2}\n");
  EXPECT_EQ(objects.texts, (Texts{{"one"}, {"two"}}));
  EXPECT_EQ(objects.choice, "column 'text'");
  EXPECT_EQ(read("a.jsonl", "\"one\"\n[\"a\", \"b\"]").texts, (Texts{{"one"}, {"a", "b"}}));
  EXPECT_THAT(refusal("a.jsonl", "\"one\"\n\n{\"text\": "), HasSubstr("line 3: not valid JSON"));
  EXPECT_THAT(refusal("a.jsonl", "\"one\"\n{\"text\": \"two\"}"), HasSubstr("line 2: either every line"));
  EXPECT_THAT(refusal("a.jsonl", "{\"ids\": [1, 2]}"), HasSubstr("none of its fields holds text"));
}

TEST(DataFile, ReadsAListOfRowsAsItReadsLines) {
  const Texts expected{{"a ], \"b\""}, {"c"}};
  const std::string first = R"({"text": "a ], \"b\"", "label": NaN, "more": [1, {}]})";
  const std::string second = R"({"text": "c", "label": 1})";
  for (const char* name : {"a.json", "a.jsonl"}) {
    EXPECT_EQ(read(name, text("{}\n{}", first, second)).texts, expected);
    EXPECT_EQ(read(name, text("\n[\r\n {},\r\n {},\r\n]\r\n", first, second)).texts, expected);
    EXPECT_EQ(read(name, "[\"a\", \"b\"]\n[\"c\", \"d\"]").texts, (Texts{{"a", "b"}, {"c", "d"}}));
    EXPECT_THAT(refusal(name, "[\n\"a\",\n\n{\"text\" 1}]"), HasSubstr("line 4: not valid JSON"));
    EXPECT_THAT(refusal(name, "[\n\"a\",\n\"b\""), HasSubstr("unexpected end of input"));
  }
  EXPECT_EQ(read("a.json", text("[{}, {}]", first, second)).texts, expected);
  EXPECT_EQ(read("a.json", R"(["a", "b"])").texts, (Texts{{"a"}, {"b"}}));
  EXPECT_EQ(read("a.jsonl", R"(["a", "b"])").texts, (Texts{{"a", "b"}}));
}

TEST(DataFile, WantsAsManyRowsInEveryArray) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "a.npz";
  std::vector<NamedTensor> arrays{{"scale", Tensor::of<float>({}, {1})}, {"x", Tensor::of<float>({2}, {1, 2})}};
  write_npz(arrays, path);
  EXPECT_EQ(read_data_file(path).arrays.size(), 2);
  arrays.push_back({"y", Tensor::of<float>({1}, {1})});
  write_npz(arrays, path);
  EXPECT_THAT([&] { read_data_file(path); }, testing::ThrowsMessage<Error>(HasSubstr("'x' has 2 rows and 'y' has 1")));
}

}  // namespace
}  // namespace burnish
