#include "formats/safetensors.h"

#include <gmock/gmock.h>

#include <fstream>
#include <random>

#include "base/temporary_folder.h"
#include "support/errors.h"

namespace burnish {
namespace {

using testing::ElementsAre;

// Not write_file, which waits for the disk each time.
void save(const std::filesystem::path& path, std::string_view contents) {
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << contents;
}

std::string file_of(std::string_view header, std::string_view data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length).append(header).append(data);
}

std::string entry(std::string_view name, std::string_view dtype, std::string_view shape, std::string_view offsets) {
  return text(R"("{}": {{"dtype": "{}", "shape": [{}], "data_offsets": [{}]}})", name, dtype, shape, offsets);
}

std::string file_of_entries(const std::vector<std::string>& entries, size_t data_bytes) {
  return file_of(text("{{{}}}", join(entries)), std::string(data_bytes, '\0'));
}

// 1 and -2 as bfloat16, an empty tensor, and the scalar 7, listed out of their order in the file.
const std::string kValid =
    file_of(text(R"({{"__metadata__": {{"format": "pt"}}, {}, {}, {}}}   )", entry("pair", "BF16", "1, 2", "1, 5"),
                 entry("empty", "F32", "0, 3", "1, 1"), entry("scalar", "U8", "", "0, 1")),
            std::string_view("\x07\x80\x3F\x00\xC0", 5));

class Safetensors : public testing::Test {
 protected:
  NamedConstants read(std::string_view contents) {
    save(folder.path() / "model.safetensors", contents);
    return read_safetensors(folder.path() / "model.safetensors");
  }

  NamedConstants read_shards(std::string_view weight_map) {
    save(folder.path() / "one", file_of_entries({entry("a", "F32", "1", "0, 4")}, 4));
    save(folder.path() / "two", file_of_entries({entry("b", "F32", "2", "0, 8")}, 8));
    save(folder.path() / "again", file_of_entries({entry("a", "U8", "", "0, 1"), entry("c", "U8", "", "1, 2")}, 2));
    save(folder.path() / "index.json", text(R"({{"weight_map": {}}})", weight_map));
    return burnish::read_shards(folder.path() / "index.json", read_safetensors);
  }

  TemporaryFolder folder;
};

TEST_F(Safetensors, ReadsUnalignedEmptyAndScalarTensors) {
  const NamedConstants tensors = read(kValid);
  ASSERT_EQ(tensors.size(), 3);
  const Tensor pair = Constant::cast(tensors.at("pair"), DType::kFloat32)->materialize();
  EXPECT_EQ(pair.shape, Extents({1, 2}));
  EXPECT_THAT(pair.elements<float>(), ElementsAre(1, -2));
  EXPECT_EQ(tensors.at("empty")->shape(), Extents({0, 3}));
  EXPECT_EQ(tensors.at("scalar")->materialize().integer_at(0), 7);
}

TEST_F(Safetensors, ReadsOffsetsPastFourGigabytes) {
  constexpr int64_t kHuge = int64_t{5} << 30;
  const std::string start = file_of_entries({entry("huge", "U8", text("{}", kHuge), text("0, {}", kHuge)),
                                             entry("after", "I8", "", text("{}, {}", kHuge, kHuge + 1))},
                                            0);
  const std::filesystem::path path = folder.path() / "sparse";
  save(path, start);
  std::filesystem::resize_file(path, start.size() + kHuge + 1);
  const NamedConstants tensors = read_safetensors(path);
  EXPECT_EQ(tensors.at("huge")->size_bytes(), kHuge);
  EXPECT_EQ(tensors.at("after")->materialize().integer_at(0), 0);
}

TEST_F(Safetensors, NamesAFileCutAnywhereAsTruncated) {
  for (size_t length = 0; length < kValid.size(); ++length) EXPECT_ERROR(read(kValid.substr(0, length)), "truncated");
}

TEST_F(Safetensors, NamesFilesOfOtherKinds) {
  EXPECT_ERROR(read("version https://git-lfs.github.com/spec/v1\noid sha256:53aa\nsize 90868376\n"), "Git LFS pointer");
  EXPECT_ERROR(read("<!DOCTYPE html><html></html>"), "not a safetensors file");
  EXPECT_ERROR(read(file_of("{\"a\"", "")), "its header: not valid JSON");
  EXPECT_ERROR(read(file_of("[]", "")), "not a JSON object");
}

TEST_F(Safetensors, RefusesAHeaderThatDoesNotDescribeTheBytes) {
  const std::string first = entry("a", "F32", "2", "0, 8");
  EXPECT_ERROR(read(file_of_entries({first, entry("b", "F32", "2", "4, 12")}, 12)), "'a' and 'b' overlap");
  EXPECT_ERROR(read(file_of_entries({first, entry("b", "F32", "1", "12, 16")}, 16)), "4 bytes before the tensor 'b'");
  EXPECT_ERROR(read(file_of_entries({first}, 9)), "last 1 bytes belong to no tensor");
  EXPECT_ERROR(read(file_of_entries({entry("a", "F32", "3", "0, 8")}, 8)), "do not span the 12 bytes");
  EXPECT_ERROR(read(file_of_entries({entry("a", "F32", "2", "8, 0")}, 8)), "do not span");
  EXPECT_ERROR(read(file_of_entries({entry("a", "F32", "2", "8")}, 8)), "do not span");
  EXPECT_ERROR(read(file_of_entries({entry("a", "F32", "2", "-8, 0")}, 8)), "'data_offsets' is not a list of sizes");
  EXPECT_ERROR(read(file_of_entries({entry("a", "F32", "-2", "0, 8")}, 8)), "'shape' is not a list of sizes");
  EXPECT_ERROR(read(file_of_entries({entry("a", "F32", "4294967296, 4294967296", "0, 0")}, 0)), "64 bits");
  EXPECT_ERROR(read(file_of(R"({"a": 1})", "")), "the tensor 'a': it has no 'dtype'");
}

TEST_F(Safetensors, ADamagedHeaderIsReadOrRefused) {
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 300; ++trial) {
    std::string damaged = kValid;
    damaged[random() % damaged.size()] = "019-.,e[]{}\" \xFF"[random() % 14];
    try {
      for (const auto& [name, tensor] : read(damaged)) EXPECT_LE(tensor->materialize().size_bytes(), 5);
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

TEST_F(Safetensors, JoinsShards) {
  const NamedConstants tensors = read_shards(R"({"a": "one", "b": "./two"})");
  EXPECT_EQ(tensors.at("a")->shape(), Extents({1}));
  EXPECT_EQ(tensors.at("b")->shape(), Extents({2}));
}

TEST_F(Safetensors, RefusesAnIndexThatDisagreesWithItsShards) {
  const std::pair<std::string, std::string> cases[] = {
      {R"({"a": "one", "b": "three"})", "three' is missing"},
      {R"({"a": "one", "b": "one"})", "lacks the tensor 'b'"},
      {R"({"a": "one", "c": "again"})", "in another shard too"},
      {R"({"a": "../one"})", "leads outside"},
      {text(R"({{"a": "{}"}})", folder.path() / "one"), "leads outside"},
      {R"({"a": 1})", "not a file name"},
      {"null", "no 'weight_map'"},
  };
  for (const auto& test : cases) EXPECT_ERROR(read_shards(test.first), test.second);
}

}  // namespace
}  // namespace burnish
