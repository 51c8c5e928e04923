// Files that NumPy writes and reads are in tests/python/test_npz.py.
#include "formats/npz.h"

#include <fstream>

#include "base/mapped_file.h"
#include "base/temporary_folder.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace burnish {
namespace {

class Npz : public testing::Test {
 protected:
  void overwrite(const std::string& contents) const {
    remove(path_);  // Truncating a file makes some file systems wait for the disk.
    std::ofstream(path_, std::ios::binary) << contents;
  }

  TemporaryFolder folder_;
  std::filesystem::path path_ = folder_.path() / "arrays.npz";
  std::vector<NamedTensor> arrays_ = {{"z/é", random_tensor({2, 3}, 1)},
                                      {"scalar", Tensor::of<int64_t>({}, {7})},
                                      {"empty", Tensor::allocate(DType::kBool, {0})}};
};

TEST_F(Npz, KeepsNamesOrderAndElements) {
  write_npz(arrays_, path_);
  const std::vector<NamedTensor> read = read_npz(path_);
  ASSERT_EQ(read.size(), arrays_.size());
  for (size_t i = 0; i < read.size(); ++i) {
    EXPECT_EQ(read[i].name, arrays_[i].name);
    EXPECT_TRUE(matches(read[i].tensor, arrays_[i].tensor));
  }
  write_npz({}, path_);
  EXPECT_TRUE(read_npz(path_).empty());
}

TEST_F(Npz, RefusesATypeThatNumPyLacks) {
  arrays_.push_back({"short", Tensor::allocate(DType::kBFloat16, {0})});
  EXPECT_ERROR(write_npz(arrays_, path_), "'short' is bfloat16");
  EXPECT_FALSE(exists(path_));
}

TEST_F(Npz, GivesAnErrorOrTheRightElementsAfterAnyDamage) {
  write_npz(std::span(arrays_).first(1), path_);
  const std::string whole = read_file(path_);
  for (size_t place = 0; place < whole.size(); ++place) {
    overwrite(whole.substr(0, place));
    EXPECT_ERROR(read_npz(path_), "truncated");
    std::string flipped = whole;
    flipped[place] ^= '\xFF';
    overwrite(flipped);
    try {
      EXPECT_TRUE(matches(read_npz(path_).at(0).tensor, arrays_[0].tensor));
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("cannot read")) << error.what();
    }
  }
}

TEST_F(Npz, NamesWhatIsWrongWithAHeader) {
  const auto read_with = [&](const std::string& dictionary) {
    overwrite(std::string("\x93NUMPY\1\0", 8) + static_cast<char>(dictionary.size()) + '\0' + dictionary + "data");
    return read_npy(path_);
  };
  const std::string start = "{'descr': '<f4', 'fortran_order': False, ";
  EXPECT_EQ(read_with(start + "'shape': (1L, 1L)}").shape, Extents({1, 1}));
  EXPECT_ERROR(read_with(start + "'shape': (2,)}"), "truncated: 4 bytes do not hold float32[2]");
  EXPECT_ERROR(read_with(start + "'shape': (-1,)}"), "negative size");
  EXPECT_ERROR(read_with(start + "'shape': (1,"), "its shape is damaged");
  EXPECT_ERROR(read_with(start + "}"), "no 'shape'");
  EXPECT_ERROR(read_with("{'descr': '"), "element type is damaged");
}

}  // namespace
}  // namespace burnish
