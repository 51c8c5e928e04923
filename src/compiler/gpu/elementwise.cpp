#include "compiler/gpu/kernels.h"

#include <algorithm>
#include <ranges>

#include "compiler/elementwise_fusion.h"
#include "compiler/gpu/statements.h"
#include "runtime/gpu/kernel.h"

namespace burnish {
namespace {

// OpenCL promises a kernel 1,024 bytes of arguments.
constexpr size_t kMostArguments = 120;

/// How an input lies along an axis of the result.
enum class Spread : uint8_t { kAlong, kRepeated, kEither };

/// Neighbouring axes of the result, from `first` to before `end`, that all inputs treat as one.
struct Stretch {
  int64_t first, end;
  std::vector<Spread> spreads;
};

std::vector<Stretch> stretches_of(const Shape& result, const std::vector<Shape>& inputs) {
  std::vector<Stretch> stretches;
  for (int64_t axis = 0; axis < std::ssize(result); ++axis) {
    if (result[axis] == 1) continue;
    std::vector<Spread> spreads(inputs.size());
    std::ranges::transform(inputs, spreads.begin(), [&](const Shape& input) {
      const int64_t own = axis - std::ssize(result) + std::ssize(input);
      return own < 0 || input[own] == 1   ? Spread::kRepeated
             : input[own] == result[axis] ? Spread::kAlong
                                          : Spread::kEither;
    });
    if (!stretches.empty() && stretches.back().spreads == spreads &&
        std::ranges::count(spreads, Spread::kEither) == 0) {
      stretches.back().end = axis + 1;
    } else {
      stretches.push_back({axis, axis + 1, std::move(spreads)});
    }
  }
  return stretches;
}

/// Each thread computes a run of neighbouring elements, and finds its inputs' by strides.
class Sweep {
 public:
  Sweep(const Shape& result, const std::vector<Shape>& inputs) : stretches_(stretches_of(result, inputs)) {
    if (stretches_.empty()) return;
    const Stretch& last = stretches_.back();
    const bool is_regular = std::ranges::count(last.spreads, Spread::kEither) == 0;
    if (is_regular && known_multiple(element_count(std::span(result).subspan(last.first))) % 4 == 0) run_ = 4;
  }

  size_t most_arguments(size_t inputs) const { return (inputs + 1) * (stretches_.size() + 1) + 1; }

  std::string source(DType result, std::span<const DType> inputs, const std::string& statements) const {
    std::string types = run_type("Out", result, run_);
    std::string parameters = text("GLOBAL {}* out, int count", gpu::type_name(result));
    std::string loads = "  uint rest = first;\n";
    std::string picks;
    for (size_t s = stretches_.size(); s-- > 0;) {
      parameters += text(", int size_{}", s);
      loads += text("  const uint at_{0} = rest % size_{0};\n  rest /= size_{0};\n", s);
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      parameters += text(", const GLOBAL {}* input_{}", gpu::type_name(inputs[i]), i);
      std::string offset = is_whole(i) ? "first" : "0";
      for (size_t s = 0; s < stretches_.size(); ++s) {
        if (!is_strided(i, s)) continue;
        parameters += text(", int stride_{}_{}", i, s);
        offset += text(" + at_{1} * stride_{0}_{1}", i, s);
      }
      const int run = run_ > 1 && stretches_.back().spreads[i] == Spread::kAlong ? run_ : 1;
      types += run_type(text("In{}", i), inputs[i], run);
      loads += text("  const In{0} run_{0} = *(const GLOBAL In{0}*)(input_{0} + ({1}));\n", i, offset);
      picks += text("    const {0} in_{1} = run_{1}.at[i % {2}];\n", gpu::type_name(inputs[i]), i, run);
    }
    return text(R"({0}
KERNEL run({1}) {{
  await_inputs();
  const uint first = (BLOCK * THREADS + THREAD) * {2};
  if (first >= (uint)count) return;
{3}  Out results;
  UNROLL for (int i = 0; i < {2}; ++i) {{
{4}{5}    results.at[i] = result;
  }}
  *(GLOBAL Out*)(out + first) = results;
}}
)",
                types, parameters, run_, loads, picks, statements);
  }

  void enqueue(const gpu::Call& call, const gpu::Source& source) const {
    const gpu::Operand& out = call.outputs[0];
    gpu::Arguments arguments = {out.buffer, out.count()};
    for (const Stretch& stretch : stretches_ | std::views::reverse)
      arguments.emplace_back(out.shape.count(stretch.first, stretch.end));
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      const Extents& shape = call.inputs[i].shape;
      const auto from = [&](int64_t axis) {
        return shape.count(std::max<int64_t>(axis - out.shape.rank() + shape.rank(), 0), shape.rank());
      };
      arguments.emplace_back(call.inputs[i].buffer);
      for (size_t s = 0; s < stretches_.size(); ++s) {
        const int64_t inner = from(stretches_[s].end);
        if (is_strided(i, s)) arguments.emplace_back(from(stretches_[s].first) == inner ? 0 : inner);
      }
    }
    call.queue.launch_threads(source, out.count() / run_, std::move(arguments));
  }

 private:
  static std::string run_type(const std::string& name, DType dtype, int run) {
    return text("typedef struct ALIGNED({}) {{ {} at[{}]; }} {};\n", std::min<int64_t>(byte_size(dtype, run), 16),
                gpu::type_name(dtype), run, name);
  }

  bool is_whole(size_t input) const {
    return std::ranges::all_of(stretches_, [&](const Stretch& each) { return each.spreads[input] == Spread::kAlong; });
  }

  bool is_strided(size_t input, size_t stretch) const {
    return !is_whole(input) && stretches_[stretch].spreads[input] != Spread::kRepeated;
  }

  std::vector<Stretch> stretches_;
  int run_ = 1;
};

}  // namespace

std::unique_ptr<Kernel> make_gpu_elementwise(const Graph& graph, const Node& node) {
  const cpu::Program program = program_of(node);
  const TensorType& result = graph.type(node.output());
  if (program.empty() || !result.shape) return nullptr;
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (const ValueId input : node.inputs) {
    dtypes.push_back(graph.type(input).dtype);
    shapes.push_back(graph.type(input).dims());
  }
  const Sweep sweep(result.dims(), shapes);
  const std::optional<std::string> statements = spell_statements(program, dtypes);
  if (!statements || sweep.most_arguments(dtypes.size()) > kMostArguments) return nullptr;
  return gpu::simple_kernel(
      {{.generated = sweep.source(result.dtype, dtypes, *statements)}},
      [sweep](const gpu::Call& call, std::span<const gpu::Source> sources) { sweep.enqueue(call, sources[0]); });
}

}  // namespace burnish
