#include "ir/read_ahead.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/temporary_folder.h"
#include "ir/constant_slice.h"

namespace burnish {
namespace {

// Each weight is in a file of its own that is all a hole, which only reading puts in the page cache.
class ReadAhead : public testing::Test {
 protected:
  static constexpr int64_t kSmall = 2;
  static constexpr int64_t kLarge = 4096;

  void SetUp() override {
    add(kLarge);
    if (cached().front()) GTEST_SKIP() << "this system does not say which pages it holds";
  }

  ConstantPtr& add(int64_t rows) {
    const std::filesystem::path path = folder_.path() / std::to_string(files_.size());
    write_file(path, "");
    std::filesystem::resize_file(path, byte_size(DType::kFloat32, rows * kLarge));
    files_.push_back(std::make_shared<const MappedFile>(path));
    return weights_.emplace_back(Constant::mapped(files_.back(), 0, DType::kFloat32, {rows, kLarge}));
  }

  /// Whether each file is in the page cache, whole.
  std::vector<bool> cached() const {
    std::vector<bool> answers;
    for (const auto& file : files_) {
      std::vector<unsigned char> pages((file->size() - 1) / sysconf(_SC_PAGESIZE) + 1);
      EXPECT_EQ(mincore(const_cast<std::byte*>(file->bytes().data()), file->size(), pages.data()), 0);
      answers.push_back(std::ranges::all_of(pages, [](unsigned char page) { return (page & 1) != 0; }));
    }
    return answers;
  }

  TemporaryFolder folder_;
  std::vector<std::shared_ptr<const MappedFile>> files_;
  std::vector<ConstantPtr> weights_;
};

TEST_F(ReadAhead, GoesAsFarAsTheNextLargeWeight) {
  add(kSmall);
  weights_.push_back(Constant::of(Tensor::allocate(DType::kFloat32, {kSmall})));
  add(kLarge);
  add(kSmall);
  read_ahead(weights_).join();
  EXPECT_EQ(cached(), (std::vector{false, true, true, false}));
}

TEST_F(ReadAhead, FindsTheFilesBehindARecipe) {
  const ConstantPtr cast = Constant::cast(add(kSmall), DType::kFloat16);
  const ConstantPtr part = Constant::cast(sliced(Constant::transposed(add(kSmall)), 0, 1, kSmall), DType::kFloat16);
  weights_ = {weights_.front(), Constant::concatenated({cast, part}, 1)};
  read_ahead(weights_).join();
  EXPECT_EQ(cached(), (std::vector{false, true, true}));
}

TEST_F(ReadAhead, StartsNoThreadForASmallWeightOrTheLast) {
  add(kSmall);
  add(kLarge);
  EXPECT_FALSE(read_ahead(std::span(weights_).subspan(1)).joinable());
  EXPECT_FALSE(read_ahead(std::span(weights_).subspan(2)).joinable());
}

}  // namespace
}  // namespace burnish
