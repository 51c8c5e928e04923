#include "ir/rewriter.h"

#include "base/error.h"

namespace burnish {

Usage::Usage(const Graph& graph) : entries_(graph.values.size()) { note(graph.body); }

void Usage::note(const Block& block) {
  const auto use = [&](ValueId value) -> Entry& {
    Entry& entry = entries_[index_of(value)];
    entry.captured = entry.captured || entry.home != &block;
    return entry;
  };
  for (const Node& node : block.nodes) {
    for (const Block& inner : node.blocks) note(inner);
    for (const ValueId input : node.inputs) {
      if (input != ValueId::kNone) use(input).readers.push_back(&node);
    }
    for (const ValueId output : node.outputs) {
      if (output == ValueId::kNone) continue;
      entries_[index_of(output)].producer = &node;
      entries_[index_of(output)].home = &block;
    }
  }
  for (const ValueId output : block.outputs) ++use(output).returned;
}

const Node* Usage::producer(ValueId value) const {
  return value == ValueId::kNone ? nullptr : entries_[index_of(value)].producer;
}

const Node* Usage::producer(ValueId value, std::string_view op) const {
  const Node* node = producer(value);
  return node != nullptr && node->is(op) ? node : nullptr;
}

const Node* Usage::sole_producer(ValueId value, std::string_view op) const {
  const Node* node = producer(value, op);
  return node != nullptr && use_count(value) == 1 && !entries_[index_of(value)].captured ? node : nullptr;
}

int64_t Usage::use_count(ValueId value) const {
  const Entry& entry = entries_[index_of(value)];
  return std::ssize(entry.readers) + entry.returned;
}

Rewriter::Rewriter(const Graph& source)
    : source_(source), usage_(source), replacements_(source.values.size(), ValueId::kNone) {
  set_origin(source.origin);
  for (const ValueId value : source.body.inputs) {
    replace(value, input(source[value].name, source[value].type, source[value].range, source[value].preset));
  }
  for (const auto& [name, limit] : source.dim_limits) limit_dim(name, limit);
}

ValueId Rewriter::mapped(ValueId value) {
  if (value == ValueId::kNone) return value;
  ValueId& replacement = replacements_[index_of(value)];
  if (replacement == ValueId::kNone) {
    if (!source_[value].constant) fail("a rewrite read value {} before it was made", index_of(value));
    replacement = constant(source_[value].constant, source_[value].name);
  }
  return replacement;
}

Values Rewriter::mapped(const Values& values) {
  Values result;
  result.reserve(values.size());
  for (const ValueId value : values) result.push_back(mapped(value));
  return result;
}

void Rewriter::replace(ValueId value, ValueId replacement) {
  if (value == ValueId::kNone) return;
  replacements_[index_of(value)] = replacement;
  suggest_name(replacement, source_[value].name);
}

void Rewriter::replace(const Node& node, const Values& replacements) {
  if (replacements.size() < node.outputs.size()) {
    fail("{} has {} outputs, but a rewrite gave it {}", node, node.outputs.size(), replacements.size());
  }
  for (size_t position = 0; position < node.outputs.size(); ++position) {
    replace(node.outputs[position], replacements[position]);
  }
}

void Rewriter::apply(const Block& block, Rule rule) {
  for (const Node& node : block.nodes) {
    set_scope(node.scope);
    if (!rule(*this, node)) copy(node, rule);
  }
}

void Rewriter::copy(const Node& node, Rule rule) {
  const auto types_of = [&](const Values& values) {
    Types types;
    for (const ValueId value : values) types.push_back(source_.type(value));
    return types;
  };
  std::vector<Block> blocks;
  blocks.reserve(node.blocks.size());
  for (const Block& inner : node.blocks) {
    blocks.push_back(block(inner.name, types_of(inner.inputs), [&](const Values& arguments) {
      for (size_t position = 0; position < arguments.size(); ++position) {
        replace(inner.inputs[position], arguments[position]);
      }
      apply(inner, rule);
      return mapped(inner.outputs);
    }));
  }
  set_scope(node.scope);
  if (node.definition != nullptr) {
    replace(node, Builder::node(*node.definition, mapped(node.inputs), node.attributes, std::move(blocks),
                                node.outputs.size()));
  } else {
    replace(node, foreign(node.domain, node.op, mapped(node.inputs), node.attributes, types_of(node.outputs),
                          std::move(blocks)));
  }
}

Graph Rewriter::sweep(Rule rule) {
  apply(source_.body, rule);
  for (size_t position = 0; position < source_.output_names.size(); ++position) {
    output(source_.output_names[position], mapped(source_.body.outputs[position]));
  }
  return finish();
}

Graph rewrite(const Graph& graph, Rewriter::Rule rule) { return Rewriter(graph).sweep(rule); }

std::optional<Graph> rewrite_if_any(const Graph& graph, Rewriter::Rule rule) {
  bool any = false;
  Graph result = rewrite(graph, [&](Rewriter& b, const Node& node) {
    const bool applies = rule(b, node);
    any = any || applies;
    return applies;
  });
  return any ? std::optional(std::move(result)) : std::nullopt;
}

}  // namespace burnish
