#pragma once

#include "runtime/gpu/queue.h"

namespace burnish::gpu {

/// A kernel's source for each size of unit that elements of this type can move in, from the smallest.
std::vector<Source> sources_by_unit(const Source& source, DType dtype);

/// Of those, the one for the largest unit that divides `elements`, and how many elements that has.
std::pair<const Source&, int64_t> widest_unit(std::span<const Source> sources, int64_t elements);

/// A copy of a box of elements between two layouts, which is what most movement operators are.
struct BoxCopy {
  struct Axis {
    int64_t size, from, to;
  };

  static std::vector<Source> sources(DType dtype) { return sources_by_unit({.files = {"copy"}}, dtype); }

  void enqueue(Queue& queue, std::span<const Source> sources) const;

  Buffer in, out;
  /// All in elements: where the box starts, and its axes from the outermost.
  int64_t from = 0;
  int64_t to = 0;
  std::vector<Axis> axes;
};

}  // namespace burnish::gpu
