#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/extents.h"

namespace burnish {

/// Borrowed elements in row-major order. The default view stands for an absent optional input.
struct TensorView {
  DType dtype = DType::kUndefined;
  Extents shape;
  void* data = nullptr;

  bool present() const { return dtype != DType::kUndefined; }
  int64_t count() const { return shape.count(); }
  int64_t size_bytes() const { return byte_size(dtype, count()); }
  std::byte* bytes() const { return static_cast<std::byte*>(data); }

  /// The elements as their own type. Fails when T is another.
  template <class T>
  std::span<T> elements() const {
    expect(dtype_of<std::remove_const_t<T>>());
    return {static_cast<T*>(data), static_cast<size_t>(count())};
  }

  /// One element of any type, converted.
  int64_t integer_at(int64_t index) const;
  double real_at(int64_t index) const;

  void expect(DType wanted) const;
};

/// A view that keeps its elements alive. Copies share them.
struct Tensor : TensorView {
  std::shared_ptr<const void> owner;

  /// Uninitialized.
  static Tensor allocate(DType dtype, const Extents& shape);
  static Tensor copy_of(const TensorView& view);
  /// A copy of `view` in another element type.
  static Tensor cast_of(const TensorView& view, DType dtype);
  /// The caller keeps the elements alive.
  static Tensor borrow(const TensorView& view) { return {view, nullptr}; }

  template <class T>
  static Tensor of(const Extents& shape, const std::vector<T>& values) {
    return copy_elements({dtype_of<T>(), shape, const_cast<T*>(values.data())}, std::ssize(values));
  }

 private:
  static Tensor copy_elements(const TensorView& view, int64_t available);
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

}  // namespace burnish
