#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "flows/search/space.h"
#include "workflow/host/host.h"

namespace burnish::flows {

/// Proposes points, the usual one first. The same seed and merits give the same points.
class Sampler {
 public:
  virtual ~Sampler() = default;

  /// Absent when it has proposed them all, or keeps proposing the same.
  virtual std::optional<Point> next() = 0;
  /// What came of a proposal, where more is better. Absent for a trial that failed.
  virtual void tell(const Point& /*point*/, const std::optional<std::vector<double>>& /*merits*/) {}
};

/// `host` must outlive the result. TPE is Optuna's, and needs that package.
std::unique_ptr<Sampler> make_sampler(Host& host, const Search& search, const std::vector<size_t>& sizes,
                                      size_t objectives);

}  // namespace burnish::flows
