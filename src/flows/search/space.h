#pragma once

#include <span>
#include <vector>

#include "flows/workflow.h"

namespace burnish::flows {

/// For each dimension of a space, which of its values is taken. All zeros is the usual choice.
using Point = std::vector<size_t>;

/// The ways through some places of a flow.
class Space {
 public:
  explicit Space(std::vector<std::vector<Step>> places);

  /// How many values each dimension has.
  const std::vector<size_t>& sizes() const { return sizes_; }
  /// Those before the first that has a dimension.
  size_t fixed_places() const { return fixed_places_; }

  std::vector<Step> steps_at(const Point& point) const;

 private:
  std::vector<std::vector<Step>> places_;
  std::vector<size_t> sizes_;
  size_t fixed_places_ = 0;
};

}  // namespace burnish::flows
