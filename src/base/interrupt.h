#pragma once

#include <exception>

namespace burnish {

/// The user stopped the job. Not an Error, so that nothing records it as one candidate's failure.
class Interrupted : public std::exception {
 public:
  const char* what() const noexcept override { return "interrupted"; }
};

/// While one lives, SIGINT and SIGTERM make `check_interrupt` throw, so that the job unwinds and cleans up.
/// Scopes may nest and overlap; the earlier handlers return when the last one ends.
class InterruptScope {
 public:
  InterruptScope();
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;
};

/// Called between the pieces of any long job.
void check_interrupt();

}  // namespace burnish
