#pragma once

#include <string>

#include "workflow/reports/report.h"

namespace burnish {

struct Verdict {
  std::string headline;
  /// Sentences that begin with the winner's name, where there is a winner.
  std::string detail;
  /// The winner is slower than the baseline, outside its budget, or was not run.
  bool has_catch = false;
};

Verdict verdict_of(const Report& report);

}  // namespace burnish
