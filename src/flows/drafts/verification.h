#pragma once

#include <optional>
#include <string>

#include "base/codec.h"
#include "flows/drafts/draft.h"
#include "flows/examples.h"
#include "flows/venue.h"

namespace burnish::flows {

/// How a step's result compared with what the step found.
struct Check {
  /// kOk, or kUnverified for the `reason`.
  Status status = Status::kOk;
  std::string reason;
  /// Such as "on CPUExecutionProvider, with 5 probes". Empty where nothing was compared.
  std::string method;
  bool is_lossy = false;
  /// Of the output that is worst for its budget.
  std::optional<double> loss;
  std::optional<double> budget;
};

BURNISH_FIELDS(Check, status, reason, method, is_lossy, loss, budget)

/// A result is wrong, where any other Error only says that it could not be made.
class Rejection : public Error {
 public:
  using Error::Error;
};

/// Gives probes to the pieces that have none, where the model takes any that can be made up or found in the `data`.
void supply_missing_probes(const Workplace& place, Draft& draft, const DataSet* data);

/// Runs the files of `after`, which then gets its probes. A lossless step must leave the answers as they were, and a
/// lossy one must not break the model.
Check verify_step(const Workplace& place, const Draft& before, Draft& after, const DataSet* data,
                  const std::filesystem::path& scratch);

}  // namespace burnish::flows
