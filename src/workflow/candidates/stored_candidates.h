#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "workflow/candidates/workshop.h"
#include "workflow/job/stored_work.h"

namespace burnish {

/// What trying a method found, beside its entrant.
struct Findings {
  /// A mix was searched for.
  bool mixed = false;
  /// How many of the held-out samples the baseline answers. Absent where it was not asked.
  std::optional<int64_t> answered;
  /// The loss in budgets, of int8 with no layer kept in fp32.
  std::optional<double> whole_int8_share;
};

/// The lossy candidates of one part that are finished, kept so that a killed run need not make them again.
class StoredCandidates {
 public:
  /// All must outlive this. Without `stored` nothing is kept.
  StoredCandidates(StoredWork* stored, const Subject& subject, Workshop& workshop)
      : stored_(stored), subject_(subject), workshop_(workshop) {}

  /// Makes `entrant`, which has only its name, what it was when it was stored, with a runner if it had one.
  std::optional<Findings> recall(Entrant& entrant);
  /// Does nothing where another try might turn out better.
  void remember(const Entrant& entrant, const Findings& findings);

 private:
  std::string step_of(const Entrant& entrant) const;

  StoredWork* stored_;
  const Subject& subject_;
  Workshop& workshop_;
};

}  // namespace burnish
