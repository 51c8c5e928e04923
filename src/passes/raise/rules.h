#pragma once

// Each rule is offered every node of a graph in a sweep of its own, and looks back from it for its pattern.
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "ir/rewriter.h"
#include "passes/raise.h"

namespace burnish::raising {

/// A rewriter that also hears why a pattern was left.
class Raiser : public Rewriter {
 public:
  Raiser(const Graph& source, RaiseReport& report) : Rewriter(source), report_(report) {}

  /// Notes a near match, once for each node, and gives what a rule returns to have its node copied.
  bool decline(std::string_view pattern, const Node& node, std::string reason);

  /// A constant matrix of the source, transposed. All of its readers share the result.
  ValueId transposed(ValueId matrix);

 private:
  RaiseReport& report_;
  std::set<const Node*> declined_;
  std::map<ValueId, ValueId> transposes_;
};

/// Either replaces the node's outputs and returns true, or returns false.
using Rule = bool (*)(Raiser&, const Node&);

bool raise_activation(Raiser& b, const Node& node);
bool raise_attention(Raiser& b, const Node& node);
bool raise_group_norm(Raiser& b, const Node& node);
bool raise_linear(Raiser& b, const Node& node);
bool raise_pool(Raiser& b, const Node& node);
bool raise_rotary(Raiser& b, const Node& node);
bool raise_row_norm(Raiser& b, const Node& node);
bool raise_softmax(Raiser& b, const Node& node);
bool settle_head_count(Raiser& b, const Node& node);

}  // namespace burnish::raising
