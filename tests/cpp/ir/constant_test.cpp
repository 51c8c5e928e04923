#include "ir/constant.h"

#include <functional>

#include "base/atomic_file.h"
#include "base/mapped_file.h"
#include "base/temporary_folder.h"
#include "ir/constant_slice.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace burnish {
namespace {

/// A constant, and a naive definition of its elements.
struct Matrix {
  ConstantPtr constant;
  std::function<double(int64_t row, int64_t column)> at;
};

// Small whole numbers, which every element type holds exactly.
Matrix stored(int64_t rows, int64_t columns, uint32_t seed, DType dtype) {
  const Tensor tensor = Tensor::cast_of(random_tensor({rows, columns}, seed, 0, 120, DType::kInt32), dtype);
  return {Constant::of(tensor), [=](int64_t row, int64_t column) { return tensor.real_at(row * columns + column); }};
}

Matrix cast(const Matrix& m, DType dtype) { return {Constant::cast(m.constant, dtype), m.at}; }

Matrix transposed(const Matrix& m) {
  return {Constant::transposed(m.constant), [=](int64_t row, int64_t column) { return m.at(column, row); }};
}

Matrix joined(const Matrix& a, const Matrix& b, int64_t axis) {
  const int64_t seam = a.constant->shape()[axis];
  return {Constant::concatenated({a.constant, b.constant}, axis), [=](int64_t row, int64_t column) {
            if ((axis == 0 ? row : column) < seam) return a.at(row, column);
            return axis == 0 ? b.at(row - seam, column) : b.at(row, column - seam);
          }};
}

Matrix cut(const Matrix& m, int64_t axis, int64_t first, int64_t count) {
  return {sliced(m.constant, axis, first, count), [=](int64_t row, int64_t column) {
            return axis == 0 ? m.at(row + first, column) : m.at(row, column + first);
          }};
}

Matrix packed(const Matrix& m, int64_t width) {
  return {Constant::packed(m.constant, width), [=](int64_t panel, int64_t place) {
            const int64_t row = panel * width + place % width;
            return row < m.constant->rows() ? m.at(row, place / width) : 0;
          }};
}

// Through stored panels, as in a file, or else through their recipe.
Matrix repacked(const Matrix& m, int64_t width, bool store) {
  const ConstantPtr panels = Constant::packed(m.constant, width);
  return {Constant::unpacked(store ? Constant::of(panels->materialize()) : panels, m.constant->rows()), m.at};
}

std::vector<Matrix> recipes(DType dtype) {
  const Matrix a = stored(37, 21, 1, dtype);
  const Matrix b = cast(stored(21, 37, 2, DType::kBFloat16), dtype);
  const Matrix stack = joined(a, transposed(b), 0);
  return {a,
          b,
          transposed(a),
          stack,
          joined(transposed(a), b, 1),
          joined(stored(0, 21, 3, dtype), a, 0),
          cast(transposed(stack), DType::kFloat64),
          cut(a, 0, 5, 30),
          cut(b, 0, 20, 1),
          cut(b, 1, 3, 17),
          cut(stack, 0, 30, 20),
          packed(a, 16),
          packed(stack, 37),
          repacked(a, 8, true),
          transposed(repacked(stack, 16, false)),
          packed(repacked(a, 8, true), 12)};
}

void expect_window(const Matrix& m, const Constant::Window& window) {
  constexpr double kUntouched = 127;
  const int64_t stride = window.columns + 3;
  const Tensor target = random_tensor({window.rows, stride}, 0, kUntouched, kUntouched, m.constant->dtype());
  m.constant->read(window, target.bytes(), stride);
  const std::vector<double> values = values_of(target);
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const int64_t column = i % stride;
    ASSERT_EQ(values[i], column < window.columns ? m.at(window.row + i / stride, window.column + column) : kUntouched);
  }
}

void expect_whole(const Matrix& m) {
  const Tensor whole = m.constant->materialize();
  ASSERT_EQ(whole.shape, m.constant->shape());
  const std::vector<double> values = values_of(whole);
  const int64_t columns = m.constant->columns();
  for (int64_t i = 0; i < std::ssize(values); ++i) ASSERT_EQ(values[i], m.at(i / columns, i % columns));
}

TEST(Constant, EveryRecipeAndWindowMatchesNaiveCode) {
  std::mt19937 generator(7);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(generator() % limit); };
  for (const DType dtype : {DType::kInt8, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    int number = 0;
    for (const Matrix& m : recipes(dtype)) {
      SCOPED_TRACE(text("recipe {} in {}", number++, dtype));
      expect_whole(m);
      for (int trial = 0; trial < 10; ++trial) {
        const int64_t row = below(m.constant->rows());
        const int64_t column = below(m.constant->columns());
        expect_window(m, {row, 1 + below(m.constant->rows() - row), column, 1 + below(m.constant->columns() - column)});
      }
    }
  }
}

TEST(Constant, StreamsLargeOnesInPieces) {
  const Matrix large = stored(601, 500, 1, DType::kFloat64);
  for (const Matrix& m : {large, transposed(large)}) {
    std::vector<double> streamed;
    int pieces = 0;
    m.constant->stream([&](const TensorView& piece) {
      ++pieces;
      std::ranges::copy(piece.elements<double>(), std::back_inserter(streamed));
    });
    EXPECT_GT(pieces, 1);
    ASSERT_EQ(streamed.size(), 601 * 500);
    const int64_t columns = m.constant->columns();
    for (int64_t i = 0; i < std::ssize(streamed); i += 97) ASSERT_EQ(streamed[i], m.at(i / columns, i % columns));
  }
}

TEST(Constant, RowsOfStoredElementsAreAView) {
  const ConstantPtr matrix = stored(5, 3, 1, DType::kFloat32).constant;
  EXPECT_EQ(sliced(matrix, 0, 2, 3)->materialize().data, &matrix->materialize().elements<float>()[6]);
  EXPECT_ERROR(sliced(matrix, 1, 2, 2), "cannot take 2 indices from 2 on along axis 1");
}

TEST(Constant, InverseRecipesCancel) {
  const ConstantPtr matrix = stored(5, 3, 1, DType::kFloat32).constant;
  const ConstantPtr panels = Constant::packed(matrix, 4);
  EXPECT_EQ(Constant::cast(matrix, DType::kFloat32), matrix);
  EXPECT_EQ(Constant::transposed(Constant::transposed(matrix)), matrix);
  EXPECT_EQ(Constant::packed(Constant::unpacked(panels, 5), 4), panels);
}

TEST(Constant, SharesMappedElementsUnlessTheyAreUnaligned) {
  const TemporaryFolder folder;
  const Tensor tensor = random_tensor({3}, 1);
  const std::string bytes(static_cast<const char*>(tensor.data), tensor.size_bytes());
  write_file(folder.path() / "weights", bytes + "_" + bytes);
  const auto file = std::make_shared<const MappedFile>(folder.path() / "weights");
  EXPECT_EQ(Constant::mapped(file, 0, DType::kFloat32, {3})->materialize().data, file->bytes().data());
  const Tensor copy = Constant::mapped(file, 13, DType::kFloat32, {3})->materialize();
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.data) % alignof(float), 0);
  EXPECT_TRUE(matches(copy, tensor));
  EXPECT_ERROR(Constant::mapped(file, 14, DType::kFloat32, {3}), "truncated");
}

TEST(Constant, RefusesRecipesThatDoNotFit) {
  const ConstantPtr matrix = Constant::of(random_tensor({2, 3}, 1));
  const ConstantPtr vector = Constant::of(random_tensor({3}, 1));
  EXPECT_ERROR(Constant::transposed(vector), "cannot transpose a constant of shape [3]");
  EXPECT_ERROR(Constant::concatenated({matrix, vector}, 0), "cannot concatenate float32[2, 3] with float32[3]");
  EXPECT_ERROR(Constant::concatenated({matrix, Constant::cast(matrix, DType::kFloat16)}, 1), "with float16[2, 3]");
  EXPECT_ERROR(Constant::concatenated({vector, vector}, 1), "along axis 1");
  EXPECT_ERROR(Constant::unpacked(Constant::packed(matrix, 4), 5), "do not hold 5 rows");
  EXPECT_ERROR(Constant::cast(matrix, DType::kInt4), "int4 constants cannot be rearranged");
}

}  // namespace
}  // namespace burnish
