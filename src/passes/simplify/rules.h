#pragma once

#include "passes/simplify/simplifier.h"

namespace burnish::simplifying {

/// Looks at a node of the new graph that has one output, and gives a simpler value for that, or kNone. It may also fail
/// with an Error where too little is known, which counts as kNone.
struct Rule {
  std::string_view op;
  ValueId (*apply)(Simplifier&, const Node&);
};

std::vector<Rule> no_op_rules();
std::vector<Rule> cast_rules();
std::vector<Rule> view_rules();
std::vector<Rule> movement_rules();
std::vector<Rule> operand_rules();

/// The same, for any operator: a node of small constants whose result is no larger than the node.
ValueId fold_small(Simplifier& s, const Node& node);

/// For a short list of sizes: a constant, an earlier value that equals it, or the first place that has those sizes.
/// Otherwise the value itself.
ValueId simplest_sizes(Simplifier& s, ValueId value);

/// Looks at a node of the source, since it must know who reads what. Returns whether it replaced the node's outputs.
using SourceRule = bool (*)(Simplifier&, const Node&);

bool drop_dropout(Simplifier& s, const Node& node);
bool fold_channel_affine(Simplifier& s, const Node& node);
bool index_sequence(Simplifier& s, const Node& node);

}  // namespace burnish::simplifying
