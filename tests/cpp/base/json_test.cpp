#include "base/json.h"

#include <nlohmann/json.hpp>

#include "support/errors.h"

namespace burnish {
namespace {

TEST(Json, IsReadAsTheLibraryReadsIt) {
  std::string wide = "{";
  for (int i = 0; i < 40; ++i) wide += text(R"("k{}": {{"a": [{}], "b": {{}}}}, )", i * 7 % 31, i);
  for (const std::string& source :
       {std::string("\xEF\xBB\xBF[[], {}, null, true, -1, 18446744073709551615, 0.5, \"\\u00e9\"]"), std::string("7"),
        std::string(R"({"b": 1, "a": {"b": 2, "c": [3]}, "b": 4})"), wide + R"("last": 0})"}) {
    EXPECT_EQ(parse_json(source).dump(), Json::parse(source).dump());
  }
}

TEST(Json, TakesTheNumbersThatPythonWritesOutsideStrings) {
  EXPECT_EQ(parse_json(R"({"NaN": [NaN, Infinity, -Infinity, "a \" NaN\\", "Infinity"]})"),
            Json::parse(R"({"NaN": [null, 1.79e308, -1.79e308, "a \" NaN\\", "Infinity"]})"));
  EXPECT_ERROR(parse_json("[NaNa]"), "not valid JSON");
}

TEST(Json, MistakesAndDeepNestingAreRefused) {
  EXPECT_ERROR(parse_json("{\n\"a\": }"), "line 2, column 6");
  EXPECT_ERROR(parse_json(""), "not valid JSON");
  EXPECT_ERROR(parse_json("[1e999]"), "overflow");
  EXPECT_TRUE(parse_json(std::string(512, '[') + std::string(512, ']')).is_array());
  EXPECT_ERROR(parse_json(std::string(513, '[') + std::string(513, ']')), "nested more than 512 deep");
}

}  // namespace
}  // namespace burnish
