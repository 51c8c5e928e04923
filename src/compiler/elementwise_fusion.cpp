#include "compiler/elementwise_fusion.h"

#include <algorithm>
#include <ranges>

#include "compiler/program_writer.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

constexpr size_t kInstructionFields = 6;

Integers encode(const cpu::Program& program) {
  Integers code;
  for (const auto& [opcode, from, to, operands] : program) {
    code.insert(code.end(), {static_cast<int64_t>(opcode), static_cast<int64_t>(from), static_cast<int64_t>(to),
                             operands[0], operands[1], operands[2]});
  }
  return code;
}

cpu::Instruction decode(const int64_t* fields) {
  const auto operand = [&](int i) { return static_cast<cpu::Instruction::Operand>(fields[3 + i]); };
  return {static_cast<cpu::Opcode>(fields[0]),
          static_cast<DType>(fields[1]),
          static_cast<DType>(fields[2]),
          {operand(0), operand(1), operand(2)}};
}

DType result_dtype(const TypeQuery& query, size_t /*output*/) {
  const Integers& code = query.attributes.integers("program");
  return decode(&code[code.size() - kInstructionFields]).to;
}

Types infer_elementwise(const TypeQuery& query) {
  Shape shape;
  for (const TensorType& input : query.inputs) {
    if (!input.shape) return {{result_dtype(query, 0)}};
    if (!input.shape->empty() && *input.shape != shape) shape = broadcast(shape, *input.shape);
  }
  return {{result_dtype(query, 0), std::move(shape)}};
}

const Operator& elementwise() {
  static const Operator kDefinition{.name = "Elementwise",
                                    .max_inputs = Operator::kVariadic,
                                    .kind = Operator::Kind::kElementwise,
                                    .attributes = {{"program", Integers()}},
                                    .infer = infer_elementwise,
                                    .element_type = result_dtype};
  return kDefinition;
}

// Shape arithmetic is left alone, so that the sizes that follow from it stay known.
bool is_shape_arithmetic(const TensorType& type) {
  const auto extents = type.shape ? extents_of(*type.shape) : std::nullopt;
  return extents && has_followed_contents(type.dtype, *extents);
}

// Whether broadcasting visibly repeats `part`, which a sweep over `whole` would then compute many times.
bool is_repeated(const TensorType& part, const TensorType& whole) {
  if (!part.shape || !whole.shape) return part.shape && element_count(*part.shape) == 1;
  for (int64_t back = 1; back <= whole.rank(); ++back) {
    if (whole.dim(-back) != 1 && (back > part.rank() || part.dim(-back) == 1)) return true;
  }
  return false;
}

class Groups {
 public:
  struct Group {
    const Block* block;
    std::vector<const Node*> nodes;  // The last to run comes first.
    int64_t size;                    // At least that of its program.
  };

  Groups(const Graph& graph, const Usage& usage, bool fuse, bool takes_halves)
      : graph_(graph), usage_(usage), fuse_(fuse), takes_halves_(takes_halves) {
    collect(graph.body);
  }

  /// Null for a node that is in none.
  const Group* of(const Node& node) const {
    const auto found = numbers_.find(&node);
    return found == numbers_.end() ? nullptr : &groups_[found->second];
  }

 private:
  // Backwards, so that a node's readers have their groups before it looks for one.
  void collect(const Block& block) {
    for (const Node& node : block.nodes | std::views::reverse) {
      for (const Block& inner : node.blocks) collect(inner);
      ProgramWriter alone(graph_, takes_halves_);
      if (!alone.add(node)) continue;
      alone.finish(node.output());
      if (alone.size() > cpu::kMaxProgramSize) continue;
      if (is_shape_arithmetic(graph_.type(node.output()))) continue;
      const Group* readers = fuse_ ? group_of_readers(node.output()) : nullptr;
      const bool joins = readers != nullptr && readers->block == &block &&
                         readers->size + alone.size() <= cpu::kMaxProgramSize &&
                         !is_repeated(graph_.type(node.output()), graph_.type(readers->nodes.front()->output()));
      const size_t number = numbers_[&node] = joins ? readers - groups_.data() : groups_.size();
      if (!joins) groups_.push_back({&block, {}, 0});
      groups_[number].nodes.push_back(&node);
      groups_[number].size += alone.size();
    }
  }

  // The one group that has every use of the value, if there is one.
  const Group* group_of_readers(ValueId value) const {
    const std::vector<const Node*>& readers = usage_.readers(value);
    if (readers.empty() || usage_.use_count(value) != std::ssize(readers)) return nullptr;
    const Group* group = of(*readers.front());
    return std::ranges::all_of(readers, [&](const Node* reader) { return of(*reader) == group; }) ? group : nullptr;
  }

  const Graph& graph_;
  const Usage& usage_;
  bool fuse_;
  bool takes_halves_;
  std::vector<Group> groups_;
  std::unordered_map<const Node*, size_t> numbers_;
};

ValueId build(Rewriter& b, const Groups::Group& group, bool takes_halves) {
  ProgramWriter writer(b.source(), takes_halves);
  for (const Node* node : group.nodes | std::views::reverse) writer.add(*node);
  writer.finish(group.nodes.front()->output());
  Values inputs;
  for (const auto& [value, dtype, number] : writer.inputs()) {
    inputs.push_back(value != ValueId::kNone ? b.mapped(value) : b.scalar(number, dtype));
  }
  return b.node(elementwise(), inputs, {{"program", encode(writer.program())}})[0];
}

}  // namespace

Graph fuse_elementwise(const Graph& graph, bool fuse, bool takes_halves) {
  Rewriter rewriter(graph);
  const Groups groups(graph, rewriter.usage(), fuse, takes_halves);
  return rewriter.sweep([&](Rewriter& b, const Node& node) {
    const Groups::Group* group = groups.of(node);
    if (group != nullptr && group->nodes.front() == &node) b.replace(node, {build(b, *group, takes_halves)});
    return group != nullptr;
  });
}

cpu::Program program_of(const Node& node) {
  cpu::Program program;
  if (node.definition != &elementwise()) return program;
  const Integers& code = node.attributes.integers("program");
  for (size_t at = 0; at < code.size(); at += kInstructionFields) program.push_back(decode(&code[at]));
  return program;
}

std::unique_ptr<Kernel> make_elementwise_kernel(const Graph& /*graph*/, const Node& node, Isa isa) {
  const cpu::Program program = program_of(node);
  return program.empty() ? nullptr : cpu::make_elementwise(isa, program, node.inputs.size());
}

}  // namespace burnish
