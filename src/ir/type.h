#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "ir/dim.h"

namespace burnish {

using Shape = std::vector<Dim>;

/// The most elements that a tensor's `contents` have: enough for the pads of any shape.
constexpr int64_t kMaxContents = 32;

/// What is known about a value before the model runs. The default stands for an absent optional input.
struct TensorType {
  DType dtype = DType::kUndefined;
  /// Absent when not even the rank is known.
  std::optional<Shape> shape;
  /// The elements of a short integer or boolean scalar or vector, such as a shape. Some may be unknown.
  std::optional<std::vector<Dim>> contents;
  /// Of an opaque value: its type as its file encodes it, if the file gave one.
  std::shared_ptr<const std::string> encoded;

  bool present() const { return dtype != DType::kUndefined; }
  /// Fails when the rank is not known.
  const Shape& dims() const;
  int64_t rank() const { return std::ssize(dims()); }
  /// A negative axis counts from the end.
  const Dim& dim(int64_t axis) const;
  /// The size of an axis that must be a number.
  int64_t fixed(int64_t axis) const;
  /// The contents, which must all be numbers.
  std::vector<int64_t> numbers() const;
};

/// Whether a tensor of this kind has its `contents` followed.
bool has_followed_contents(DType dtype, const Extents& shape);

TensorType type_of(const TensorView& tensor);
Shape shape_of(const Extents& extents);
/// Absent unless every size is a number.
std::optional<Extents> extents_of(const Shape& shape);
/// With unknown in place of each anonymous size: the shape as it can be told to a user or a file.
Shape public_shape(Shape shape);
Dim element_count(std::span<const Dim> shape);

/// `axis` in [0, rank), where a negative one counts from the end.
int64_t normalize_axis(int64_t axis, int64_t rank);

/// The shape that NumPy's broadcasting gives.
Shape broadcast(const Shape& a, const Shape& b);

std::string to_string(const Shape& shape);
std::string to_string(const TensorType& type);

}  // namespace burnish
