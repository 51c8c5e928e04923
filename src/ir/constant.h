#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/function_ref.h"
#include "base/tensor.h"

namespace burnish {

class Constant;
class MappedFile;
using ConstantPtr = std::shared_ptr<const Constant>;

/// How a constant's elements are obtained. Recipes are data, so that a pass can look through one.
namespace recipe {

struct Stored {
  Tensor tensor;  // From a file, its elements may be unaligned.
  std::shared_ptr<const MappedFile> file;
};
struct Cast {
  ConstantPtr source;
};
struct Transposed {
  ConstantPtr source;
};
struct Concatenated {
  std::vector<ConstantPtr> sources;
  int64_t axis;
};
struct Packed {
  ConstantPtr source;
};
struct Unpacked {
  ConstantPtr source;
};
struct Computed {
  struct Work;
  std::shared_ptr<Work> work;
};
/// Zero but at `positions`, which are int64, row-major, in range and ascending.
struct Sparse {
  ConstantPtr values;
  ConstantPtr positions;
};
/// These have no bytes to read.
struct Strings {
  std::vector<std::string> elements;
};

using Any = std::variant<Stored, Cast, Transposed, Concatenated, Packed, Unpacked, Computed, Sparse, Strings>;

}  // namespace recipe

/// A lazy, immutable weight: stored bytes, or a recipe over other constants that is computed a piece at a time.
class Constant {
 public:
  /// A rectangle of the matrix that has the first axis as rows and all others as columns.
  struct Window {
    int64_t row, rows, column, columns;
  };

  static ConstantPtr of(Tensor tensor);
  /// Fails when the file is too short.
  static ConstantPtr mapped(std::shared_ptr<const MappedFile> file, int64_t offset, DType dtype, const Extents& shape);
  static ConstantPtr cast(ConstantPtr source, DType dtype);
  /// Of a matrix.
  static ConstantPtr transposed(ConstantPtr source);
  /// Along axis 0, or axis 1 of matrices.
  static ConstantPtr concatenated(std::vector<ConstantPtr> sources, int64_t axis);
  /// A matrix [N, K] as panels [ceil(N / width), K, width], padded with zeros: the order that a GEMM reads.
  static ConstantPtr packed(ConstantPtr source, int64_t width);
  /// The inverse of `packed`. Packing the result to the same width gives `source` itself.
  static ConstantPtr unpacked(ConstantPtr source, int64_t rows);
  static ConstantPtr reshaped(ConstantPtr source, const Extents& shape);

  /// Fills `result` from the materialized sources.
  using Formula = std::function<void(std::span<const Tensor> sources, const TensorView& result)>;
  /// Any function of other constants. Unlike the other recipes it is computed whole, so it suits weights of modest
  /// size.
  static ConstantPtr computed(DType dtype, const Extents& shape, std::vector<ConstantPtr> sources, Formula formula);

  Constant(DType dtype, const Extents& shape, recipe::Any recipe);

  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  int64_t size_bytes() const { return byte_size(dtype_, shape_.count()); }
  const recipe::Any& recipe() const { return recipe_; }

  /// All elements, aligned for their type. Stored ones are shared rather than copied.
  Tensor materialize() const;

  /// Whether `materialize` has nothing to compute or copy.
  bool ready() const;

  /// Writes all elements to `target`.
  void copy_to(std::byte* target) const;

  /// Hands over the elements in order, in pieces of a few megabytes, and then lets their mapped pages go.
  void stream(FunctionRef<void(const TensorView& piece)> sink) const;

  /// Writes a window to `target`, whose rows are `stride` elements apart.
  void read(const Window& window, std::byte* target, int64_t stride) const;

  /// Takes the mapped bytes behind this constant out of resident memory. They stay readable.
  void release() const;

  int64_t rows() const { return shape_.rank() == 0 ? 1 : shape_[0]; }
  int64_t columns() const { return shape_.count(1, shape_.rank()); }

 private:
  DType dtype_;
  Extents shape_;
  recipe::Any recipe_;
};

}  // namespace burnish
