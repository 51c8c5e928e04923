#include "runtime/gpu/reductions.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "ir/ops/indices.h"
#include "runtime/gpu/image_window.h"

namespace burnish::gpu {
namespace {

Source folding_source(std::string_view file, DType dtype, int threads = kUsualThreads) {
  return Source{{file}, threads, threads * int{sizeof(float)}}.define("ELEMENT", type_name(dtype));
}

// A power of two that leaves each lane about `each` elements.
int lanes_for(int64_t length, int64_t each) {
  return static_cast<int>(std::bit_ceil(std::clamp<uint64_t>(ceil_div(length, each), 1, kUsualThreads)));
}

}  // namespace

std::unique_ptr<Kernel> make_norm(const NormSettings& settings) {
  const auto source_with = [&](int lanes) {
    Source source = folding_source("norm", settings.dtype, std::max(lanes, 128));
    source.define("RESULT", type_name(settings.result)).define("WIDTH", settings.width).define("LANES", lanes);
    source.define("RUN", settings.width % 4 == 0 ? 4 : 1).define("TERMS", settings.terms);
    return source.define("CENTRES", settings.centres);
  };
  // Many rows are bound by memory, and a few by how long each takes.
  const std::array lanes = {lanes_for(settings.width, 32), lanes_for(settings.width, 8)};
  return simple_kernel({source_with(lanes[0]), source_with(lanes[1])}, [=](const Call& call,
                                                                           std::span<const Source> sources) {
    const int64_t rows = call.outputs[0].count() / settings.width;
    const size_t form = rows < 8 * call.queue.residence().device.facts().processors ? 1 : 0;
    Arguments arguments = {call.outputs[0].buffer, call.inputs[0].buffer, call.inputs[1].buffer, Buffer(), rows,
                           settings.epsilon};
    for (size_t term = 0; term < kMostNormTerms; ++term) {
      const std::span<const Operand> own = call.inputs.subspan(2 + 2 * std::min(term, settings.terms - 1));
      const int64_t size = own[1].count() / settings.width;
      if (size == 0) ops::checked_index(0, size);
      if (own[0].present()) arguments[3] = call.queue.fault();
      arguments.insert(arguments.end(), {own[1].buffer, own[0].buffer, own[0].present() ? own[0].count() : size, size});
    }
    call.queue.launch_threads(sources[form], rows * lanes[form], std::move(arguments));
  });
}

std::unique_ptr<Kernel> make_group_norm(DType dtype, int64_t groups, float epsilon, bool silu) {
  const auto source_that = [&](bool applies) {
    return folding_source("group_norm", dtype).define("APPLIES", applies).define("SILU", silu && applies);
  };
  return simple_kernel({source_that(false), source_that(true)}, [=](const Call& call, std::span<const Source> sources) {
    constexpr int64_t kSliceElements = 16 * kUsualThreads;
    const std::span<const Operand> inputs = call.inputs;
    const Extents& shape = inputs[0].shape;
    const int64_t pixels = shape.count(1, shape.rank() - 1);
    const int64_t slice_pixels = ceil_div(kSliceElements, shape.back() / groups);
    const int64_t blocks = shape[0] * groups * ceil_div(pixels, slice_pixels);
    const Arguments arguments = {inputs[0].buffer,
                                 inputs[1].buffer,
                                 inputs[2].buffer,
                                 inputs[3].buffer,
                                 call.outputs[0].buffer,
                                 call.queue.workspace(0, byte_size(DType::kFloat32, 2 * blocks)),
                                 pixels,
                                 shape.back(),
                                 groups,
                                 slice_pixels,
                                 inputs[3].present() && inputs[3].shape[0] > 1 ? shape.back() : 0,
                                 epsilon};
    for (const Source& source : sources) call.queue.launch(source, blocks, arguments);
  });
}

std::unique_ptr<Kernel> make_fold(DType dtype, Fold fold, int64_t first, int64_t end) {
  struct Spelling {
    bool largest;
    std::string_view term, finish;
  };
  constexpr Spelling kSpellings[] = {{false, "x", "x"},
                                     {false, "x", "x / length"},
                                     {true, "x", "x"},
                                     {true, "-x", "-x"},
                                     {false, "x * x", "x"},
                                     {false, "x * x", "MATH(sqrt)(x)"},
                                     {true, "x", "MATH(exp)(below) / sum"},
                                     {true, "x", "below - MATH(log)(sum)"}};
  const auto [largest, term, finish] = kSpellings[static_cast<size_t>(fold)];
  Source source = folding_source("fold", dtype);
  source.define("LARGEST", largest)
      .define("TERM", term)
      .define("FINISH", finish)
      .define("SOFTMAX", fold >= Fold::kSoftmax);
  return simple_kernel(
      {source},
      [=](const Call& call, std::span<const Source> sources) {
        constexpr int64_t kLinesThatFillADevice = 1 << 15;
        const Extents& shape = call.inputs[0].shape;
        const int64_t length = shape.count(first, end);
        const int64_t inner = shape.count(end, shape.rank());
        const int64_t lines = shape.count(0, first) * inner;
        const int lanes = inner > 1 && lines >= kLinesThatFillADevice ? 1 : lanes_for(length, 8);
        call.queue.launch(sources[0], ceil_div(lines, sources[0].threads / lanes),
                          {call.inputs[0].buffer, call.outputs[0].buffer, lines, length, inner, lanes});
      },
      1);
}

std::unique_ptr<Kernel> make_running_sum(DType dtype, bool exclusive, bool reverse) {
  Source source{.files = {"running_sum"}};
  source.define("ELEMENT", type_name(dtype)).define("SUM", is_floating(dtype) ? "float" : "long");
  return simple_kernel(
      {source},
      [=](const Call& call, std::span<const Source> sources) {
        const Operand& in = call.inputs[0];
        const int64_t axis = normalize_axis(call.inputs[1].integer_at(0), in.shape.rank());
        const int64_t lines = in.count() / in.shape[axis];
        call.queue.launch_threads(sources[0], lines,
                                  {in.buffer, call.outputs[0].buffer, lines, in.shape[axis],
                                   in.shape.count(axis + 1, in.shape.rank()), exclusive, reverse});
      },
      1);
}

std::unique_ptr<Kernel> make_pool(DType dtype, const ops::Window& window, bool largest, bool counts_padding) {
  Source source{.files = {"window", "pool"}};
  source.define("ELEMENT", type_name(dtype)).define("LARGEST", largest).define("TRANSPOSED", false);
  return simple_kernel({source}, [=](const Call& call, std::span<const Source> sources) {
    const Operand& in = call.inputs[0];
    const Operand& out = call.outputs[0];
    const auto [down, across] = place_window(window, in.shape);
    call.queue.launch_threads(sources[0], out.count(),
                              with_window({in.buffer, out.buffer, out.count(), counts_padding,
                                           down.input + down.pad_after, across.input + across.pad_after},
                                          window, in.shape));
  });
}

}  // namespace burnish::gpu
