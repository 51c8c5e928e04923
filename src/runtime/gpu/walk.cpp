#include "runtime/gpu/walk.h"

#include <algorithm>
#include <chrono>

#include "ir/evaluator.h"

namespace burnish::gpu {
namespace {

using Mode = Plan::Step::Mode;
using Space = Plan::Place::Space;

// Beside those of a plan's spaces.
enum RoomKind : int { kInput = 16, kInputStaging, kOutputStaging };

// Smaller outputs come back as a part of the graph, and are copied once more.
constexpr int64_t kMostStagedBytes = 64 << 10;
// Kernels count elements in 32 bits, and their last block may pass the end.
constexpr int64_t kMostElements = (int64_t{1} << 31) - (1 << 20);

}  // namespace

Context::Walk::Walk(Context& context, const Plan& plan, Profile* profile, size_t first_left)
    : context_(context),
      queue_(context.queue_),
      plan_(plan),
      profile_(profile),
      first_left_(first_left),
      slots_(plan.slots),
      constants_(plan.constants.size()),
      recording_{.plan = &plan, .can_repeat = profile == nullptr && first_left >= plan.outputs.size()} {
  slots_[Plan::kAbsent].is_settled = true;
  for (size_t i = 0; i < constants_.size(); ++i) {
    constants_[i] = {.tensor = plan.constants[i], .weight = plan.weights[i], .is_settled = true};
  }
}

Context::Recording Context::Walk::run(std::span<const Tensor> inputs) {
  context_.frame_.bind(plan_, std::vector<TensorView>(inputs.begin(), inputs.end()), 0, context_.pool_);
  uploaded_inputs_.resize(inputs.size());
  recording_.staging.resize(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    recording_.shapes.push_back(inputs[i].shape);
    Value& value = slots_[i + 1] = {.tensor = inputs[i], .input = i};
    if (!is_on_device(inputs[i])) continue;
    value.memory = std::const_pointer_cast<void>(std::exchange(value.tensor.owner, nullptr));
    value.buffer = value.memory.get();
    recording_.can_repeat = false;
  }
  for (const Plan::Step& step : plan_.steps) {
    try {
      do_step(step);
    } catch (const Error& error) {
      fail("{}: {}", step.node, error.what());
    }
  }
  for (size_t output = 0; output < plan_.outputs.size(); ++output) recording_.results.push_back(result_of(output));
  recording_.work = queue_.take_record();
  return std::move(recording_);
}

Context::Walk::Value& Context::Walk::value_of(Plan::Slot slot) { return slot < 0 ? constants_[~slot] : slots_[slot]; }

const Tensor& Context::Walk::on_host(Value& value) {
  Tensor& tensor = value.tensor;
  if (!value.is_settled) recording_.can_repeat = false;
  if (!tensor.present() || tensor.data != nullptr) return tensor;
  const Tensor elements =
      value.weight ? queue_.residence().weight_on_host(value.weight) : Tensor::allocate(tensor.dtype, tensor.shape);
  if (!value.weight) {
    queue_.stream().download(elements.data, value.buffer, elements.size_bytes());
    queue_.finish(queue_.record().checks_indices);
  }
  std::tie(tensor.data, tensor.owner) = std::tie(elements.data, elements.owner);
  return tensor;
}

Buffer Context::Walk::on_device(Value& value) {
  if (!value.tensor.present() || value.buffer != nullptr) return value.buffer;
  if (value.weight) return value.buffer = queue_.residence().weight(value.weight);
  if (!value.input) return value.buffer = queue_.table(value.tensor);
  const size_t input = *value.input;
  Buffer& buffer = uploaded_inputs_[input];
  if (buffer == nullptr) {
    const int64_t bytes = value.tensor.size_bytes();
    void* staging = recording_.staging[input] = queue_.reserve_pinned(context_.rooms_[{kInputStaging, input}], bytes);
    buffer = queue_.reserve(context_.rooms_[{kInput, input}], bytes);
    std::copy_n(value.tensor.bytes(), bytes, static_cast<std::byte*>(staging));
    queue_.add([buffer, staging, bytes](Stream& stream) { stream.upload(buffer, staging, bytes); });
  }
  return value.buffer = buffer;
}

void Context::Walk::do_step(const Plan::Step& step) {
  if (step.node.definition->kind == Operator::Kind::kView) return make_view(step);
  if (const auto* kernel = dynamic_cast<const DeviceKernel*>(step.kernel.get())) return launch(step, *kernel);
  if (profile_ == nullptr || step.mode == Mode::kBlocks) return compute(step);
  const auto start = std::chrono::steady_clock::now();
  compute(step);
  Profile::Entry& entry = profile_->operators[step.label + " (CPU)"];
  entry.seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  ++entry.calls;
}

std::vector<TensorView> Context::Walk::shapes_of(const Plan::Step& step, FunctionRef<bool(size_t)> is_setting) {
  std::vector<TensorView> results(step.results.size());
  if (step.mode == Mode::kProved) {
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].dtype = step.results[i].dtype;
      for (const Plan::SizeId size : *step.results[i].shape) results[i].shape.push_back(context_.frame_.size(size));
    }
    return results;
  }
  Types types(step.inputs.size());
  std::vector<TensorView> settings(step.inputs.size());
  for (size_t i = 0; i < types.size(); ++i) {
    Value& input = value_of(step.inputs[i]);
    if (!input.tensor.present()) continue;
    if (is_setting(i)) settings[i] = on_host(input);
    types[i] = is_setting(i) ? type_of(settings[i]) : TensorType{input.tensor.dtype, shape_of(input.tensor.shape)};
  }
  const Types inferred = step.node.definition->infer({step.node.attributes, types, {}, settings, results.size()});
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<Extents> shape = extents_of(inferred.at(i).dims());
    if (!shape) fail("the shape of its result, {}, is not known", inferred[i]);
    context_.frame_.check_as_planned(step.results[i], results[i] = {inferred[i].dtype, *shape});
  }
  return results;
}

void Context::Walk::make_view(const Plan::Step& step) {
  const Extents shape = shapes_of(step, [](size_t input) { return input > 0; })[0].shape;
  (slots_[step.results[0].slot] = value_of(step.inputs[0])).tensor.shape = shape;
}

void Context::Walk::place(const Plan::Place& place, Value& value) {
  const int64_t bytes = value.tensor.size_bytes();
  const auto index = static_cast<size_t>(place.index);
  if (place.space == Space::kOutput && index >= first_left_) {
    value.buffer = queue_.hold(value.memory = queue_.residence().device_memory.take(bytes));
    return;
  }
  const int64_t planned = place.space == Space::kArena ? context_.frame_.size(plan_.buffers[index]) : 0;
  value.buffer = queue_.reserve(context_.rooms_[{static_cast<int>(place.space), index}], std::max(bytes, planned));
}

void Context::Walk::launch(const Plan::Step& step, const DeviceKernel& kernel) {
  const std::vector<TensorView> shapes = shapes_of(step, [&](size_t input) { return kernel.is_setting(input); });
  std::vector<Operand> operands;
  operands.reserve(step.inputs.size() + shapes.size());
  for (const Plan::Slot slot : step.inputs) {
    Value& input = value_of(slot);
    operands.push_back(kernel.is_setting(operands.size()) ? Operand{on_host(input)}
                                                          : Operand{input.tensor, on_device(input)});
  }
  for (size_t i = 0; i < shapes.size(); ++i) {
    Value& result = slots_[step.results[i].slot] = {Tensor::borrow(shapes[i])};
    if (shapes[i].count() <= kMostElements) place(step.results[i].place, result);
    operands.push_back({shapes[i], result.buffer});
  }
  for (const Operand& operand : operands) {
    if (operand.count() > kMostElements) fail("a tensor of shape {} is too large for the GPU's kernels", operand.shape);
  }
  if (std::ranges::all_of(shapes, [](const TensorView& shape) { return shape.count() == 0; })) return;
  const size_t first = queue_.record().commands.size();
  kernel.enqueue({std::span(operands).first(step.inputs.size()), std::span(operands).last(shapes.size()), queue_});
  if (profile_ != nullptr) time_commands(step, first);
}

// Waiting for the device takes longer than a short kernel does, so those run many times.
void Context::Walk::time_commands(const Plan::Step& step, size_t first) {
  constexpr double kLongEnough = 2e-4;
  constexpr int kRepeats = 16;
  const auto seconds_each = [&](int repeats) {
    queue_.finish();
    const auto start = std::chrono::steady_clock::now();
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (const Queue::Command& command : std::span(queue_.record().commands).subspan(first)) command(queue_.stream());
    }
    queue_.finish();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / repeats;
  };
  const double once = seconds_each(1);
  Profile::Entry& entry = profile_->operators[step.label];
  entry.seconds += once < kLongEnough ? seconds_each(kRepeats) : once;
  ++entry.calls;
}

void Context::Walk::compute(const Plan::Step& step) {
  const Node& node = step.node;
  const bool reads_only_shapes = node.is("Shape") || node.is("Size");
  bool is_settled = node.definition->kind != Operator::Kind::kRandom && step.mode != Mode::kBlocks;
  std::vector<Tensor> inputs;
  inputs.reserve(step.inputs.size());
  for (const Plan::Slot slot : step.inputs) {
    Value& input = value_of(slot);
    inputs.push_back(reads_only_shapes ? input.tensor : on_host(input));
    is_settled = is_settled && (reads_only_shapes || input.is_settled);
  }
  if (!is_settled) recording_.can_repeat = false;

  std::vector<Tensor> made;
  if (step.mode == Mode::kBlocks) {
    const auto run = [&](size_t block, std::span<const Tensor> arguments) {
      if (block >= step.blocks.size()) fail("a subgraph is missing");
      return run_block(step.blocks[block], arguments);
    };
    made = node.definition->run_blocks({node.attributes, inputs, step.result_types, run});
  } else if (step.mode == Mode::kEvaluated) {
    made = evaluate(node, inputs);
  } else {
    for (const TensorView& shape : shapes_of(step, [&](size_t) { return !reads_only_shapes; })) {
      made.push_back(Tensor::allocate(shape.dtype, shape.shape));
    }
    context_.frame_.run(*step.kernel, std::vector<TensorView>(inputs.begin(), inputs.end()),
                        std::vector<TensorView>(made.begin(), made.end()));
  }
  if (made.size() < step.results.size()) fail("it gave {} of its {} outputs", made.size(), step.results.size());
  for (size_t i = 0; i < step.results.size(); ++i) {
    context_.frame_.check_as_planned(step.results[i], made[i]);
    slots_[step.results[i].slot] = {.tensor = made[i], .is_settled = is_settled};
  }
}

std::vector<Tensor> Context::Walk::run_block(const Plan::Subplan& block, std::span<const Tensor> arguments) {
  check_block_arguments(block.plan->arguments, arguments);
  std::vector<Tensor> inputs(arguments.begin(), arguments.end());
  for (const Plan::Slot slot : block.captured) inputs.push_back(on_host(value_of(slot)));
  if (!context_.inner_) context_.inner_ = std::make_unique<Context>(queue_.residence(), context_.pool_);
  return context_.inner_->run(*block.plan, inputs, profile_);
}

Context::Result Context::Walk::result_of(size_t output) {
  Value& value = value_of(plan_.outputs[output].slot);
  const TensorView shape{value.tensor.dtype, value.tensor.shape};
  if (output >= first_left_ && value.memory) return {{shape, value.memory}};
  if (value.buffer == nullptr || value.is_settled) return {.tensor = on_host(value), .is_staged = true};
  const int64_t bytes = shape.size_bytes();
  if (bytes > kMostStagedBytes) return {Tensor::borrow(shape), value.buffer};
  void* staging = queue_.reserve_pinned(context_.rooms_[{kOutputStaging, output}], bytes);
  queue_.add([staging, buffer = value.buffer, bytes](Stream& stream) { stream.download(staging, buffer, bytes); });
  return {.tensor = Tensor::borrow({shape.dtype, shape.shape, staging}), .is_staged = true};
}

}  // namespace burnish::gpu
