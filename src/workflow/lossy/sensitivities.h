#pragma once

#include <map>

#include "workflow/lossy/layer_moments.h"

namespace burnish {

/// What each layer alone loses with 4-bit weights. It is measured once for all methods.
class Sensitivities {
 public:
  Sensitivities(const Workpiece& work, std::shared_ptr<LayerMoments> moments)
      : work_(work), moments_(std::move(moments)) {}

  /// Else they are guessed from the layers' sizes, and only their ratios mean anything.
  bool are_measured() const { return work_.realistic && work_.runs_on_engine && work_.quick_exam; }

  /// In budgets. `layer` is one of `all`, and its loss includes that of a table tied to it.
  double of(const Layer& layer, Method::Chosen all);

 private:
  void measure(Method::Chosen all);

  const Workpiece& work_;
  std::shared_ptr<LayerMoments> moments_;
  std::map<const Layer*, double> losses_;
};

}  // namespace burnish
