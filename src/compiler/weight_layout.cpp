#include "compiler/weight_layout.h"

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>

#include "base/arithmetic.h"
#include "base/memory.h"
#include "compiler/cpu_lowering.h"
#include "compiler/image/lowering.h"
#include "compiler/quantized/tables.h"
#include "ir/ops/gather_quantized.h"
#include "ir/rewriter.h"

namespace burnish {
namespace {

// Of a GEMM, or of a look-up in the same form.
bool is_matrix_operand(const Graph& graph, const Node& node, size_t input) {
  if (gathers_from_panels(graph, node)) return input == ops::kGatherTable || input == ops::kGatherScales;
  return std::ranges::count(kPackedOperands, input) > 0 && ops::is_linear(node) && cpu_implements(graph, node);
}

bool is_read_in_panels(const Graph& graph, const Node& node, size_t input) {
  return is_matrix_operand(graph, node, input) || (input == 1 && convolves_panels(graph, node, best_isa()));
}

/// Calls `visit(constant, packed)` for each read of a constant, where `packed` says that it is read in panels.
void for_each_read(const Graph& graph, FunctionRef<void(const ConstantPtr&, bool)> visit) {
  const auto visit_outputs = [&](const Block& block) {
    for (const ValueId output : block.outputs) {
      if (graph.constant(output)) visit(graph.constant(output), false);
    }
  };
  for_each_node(graph.body, [&](const Node& node) {
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const ConstantPtr constant = graph.constant(node.inputs[input]);
      if (constant) visit(constant, is_read_in_panels(graph, node, input));
    }
    for (const Block& block : node.blocks) visit_outputs(block);
  });
  visit_outputs(graph.body);
}

void replace_constants(Graph& graph, const std::map<ConstantPtr, ConstantPtr>& replacements) {
  for (Value& value : graph.values) {
    if (const auto found = replacements.find(value.constant); found != replacements.end())
      value.constant = found->second;
  }
}

/// Computes the constants side by side, and replaces each by its result. One block, so that it can have huge pages.
void compute_all(const std::vector<ConstantPtr*>& constants, ThreadPool& pool) {
  std::vector<int64_t> offsets = {0};
  for (const ConstantPtr* constant : constants) {
    offsets.push_back(checked_add(offsets.back(), round_up((*constant)->size_bytes(), kCacheLine)));
  }
  const std::shared_ptr<std::byte> block = allocate(offsets.back());
  std::mutex mutex;
  std::exception_ptr failure;
  pool.parallel_for(std::ssize(constants), [&](int64_t index, int) {
    try {
      ConstantPtr& constant = *constants[index];
      const Tensor result{{constant->dtype(), constant->shape(), block.get() + offsets[index]}, block};
      constant->copy_to(result.bytes());
      constant = Constant::of(result);
    } catch (...) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace

Model lay_out_weights(const Model& model) {
  // A matrix that something else also reads, such as a tied embedding, stays row-major so that it is stored once.
  std::map<ConstantPtr, bool> only_multiplied;
  for (const Part& part : model.parts) {
    for_each_read(part.graph, [&](const ConstantPtr& constant, bool packed) {
      only_multiplied.try_emplace(constant, true).first->second &= packed;
    });
  }
  const int64_t panel_width = cpu::routines_for(best_isa()).panel_width;
  std::map<ConstantPtr, ConstantPtr> in_panels;
  for (const auto& [constant, packed] : only_multiplied) {
    if (!packed) continue;
    const ConstantPtr matrix = Constant::unpacked(Constant::packed(constant, panel_width), constant->rows());
    in_panels[constant] = Constant::reshaped(matrix, constant->shape());
  }
  Model result = model;
  for (Part& part : result.parts) replace_constants(part.graph, in_panels);
  return result;
}

Graph load_weights(const Graph& graph, int64_t panel_width, ThreadPool& pool) {
  std::map<ConstantPtr, ConstantPtr> row_major;
  std::map<ConstantPtr, ConstantPtr> panels;
  std::vector<ConstantPtr*> to_compute;
  for_each_read(graph, [&](const ConstantPtr& constant, bool packed) {
    ConstantPtr& form = (packed ? panels : row_major)[constant];
    if (form) return;
    form = packed ? Constant::packed(constant, panel_width) : constant;
    if (!form->ready()) to_compute.push_back(&form);
  });
  compute_all(to_compute, pool);

  Graph loaded = graph;
  replace_constants(loaded, row_major);
  return rewrite(loaded, [&](Rewriter& b, const Node& node) {
    if (!is_matrix_operand(loaded, node, ops::kLinearWeight) && !gathers_from_panels(loaded, node)) return false;
    Values inputs;
    for (size_t input = 0; input < node.inputs.size(); ++input) {
      const ConstantPtr original =
          is_matrix_operand(loaded, node, input) ? graph.constant(node.inputs[input]) : nullptr;
      inputs.push_back(original ? b.constant(Constant::unpacked(panels.at(original), original->rows()),
                                             graph[node.inputs[input]].name)
                                : b.mapped(node.inputs[input]));
    }
    b.replace(node, b.node(*node.definition, inputs, node.attributes));
    return true;
  });
}

}  // namespace burnish
