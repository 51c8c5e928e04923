#pragma once

// What the shape rules and references of operators share. Nothing here allocates when it runs on tensors.
#include <algorithm>
#include <array>

#include "base/convert.h"
#include "base/error.h"
#include "ir/operator.h"

namespace burnish::ops {

/// References widen this many elements at a time.
constexpr int64_t kRun = 256;

void expect_floating(const TensorType& type);
void expect_rank(const TensorType& type, int64_t rank);
void expect_same_dtype(const TensorType& a, const TensorType& b);
/// Fails only when both are numbers and differ: so a reference must compare the real sizes again.
void expect_same_size(const Dim& a, const Dim& b, std::string_view what);

/// The shape rule of an operator that maps floats to floats.
Types same_as_floating_input(const TypeQuery& query);

/// In elements.
Extents strides_of(const Extents& shape);
/// The strides that read `shape` as if it were broadcast to `target`. Fails when it cannot be.
Extents broadcast_strides(const Extents& shape, const Extents& target);
/// Where the `index`th element of `shape`'s first `rank` axes, in row-major order, lies under `strides`.
int64_t offset_at(int64_t index, const Extents& shape, int rank, const Extents& strides);

/// Elements of a tensor along one line, read and written as `Wide`.
template <class Wide>
struct Line {
  const TensorView& tensor;
  int64_t start;
  int64_t stride;

  void load(int64_t first, int64_t count, Wide* values) const {
    convert(tensor.dtype, address(first), stride, dtype_of<Wide>(), values, count);
  }
  void store(int64_t index, Wide value) const { convert(dtype_of<Wide>(), &value, 1, tensor.dtype, address(index), 1); }

  /// Calls `visit(index, value)` for the first `count` elements.
  template <class Visit>
  void for_each(int64_t count, const Visit& visit) const {
    std::array<Wide, kRun> run;
    for (int64_t done = 0; done < count; done += kRun) {
      const int64_t length = std::min(kRun, count - done);
      load(done, length, run.data());
      for (int64_t i = 0; i < length; ++i) visit(done + i, run[i]);
    }
  }

  std::byte* address(int64_t index) const { return tensor.bytes() + byte_size(tensor.dtype, start + index * stride); }
};

/// Calls `visit(start, stride)` for each line of `shape` along `axis`.
void for_each_line(const Extents& shape, int64_t axis, FunctionRef<void(int64_t start, int64_t stride)> visit);

}  // namespace burnish::ops
