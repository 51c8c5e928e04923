#pragma once

// Each rule is offered every node of a graph in a sweep of its own, and looks back from it for its pattern.
#include <string>
#include <string_view>

#include "ir/rewriter.h"
#include "passes/raise.h"

namespace burnish::raising {

/// A rewriter that also hears why a pattern was left.
class Raiser : public Rewriter {
 public:
  Raiser(const Graph& source, RaiseReport& report) : Rewriter(source), report_(report) {}

  /// Notes a near match, and gives what a rule returns to have its node copied.
  bool decline(std::string_view pattern, const Node& node, std::string reason);

 private:
  RaiseReport& report_;
};

/// Either replaces the node's outputs and returns true, or returns false.
using Rule = bool (*)(Raiser&, const Node&);

}  // namespace burnish::raising
