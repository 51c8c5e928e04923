#include "runtime/gpu/movement.h"

#include <algorithm>

#include "ir/ops/indices.h"
#include "ir/ops/resize.h"
#include "ir/ops/slicing.h"
#include "runtime/gpu/box_copy.h"

namespace burnish::gpu {
namespace {

using Sources = std::span<const Source>;
using ops::strides_of;

// Each axis of the output is one over the repeats, and one over the input.
BoxCopy repeating(const Operand& in, const Operand& out) {
  const Extents from = strides_of(in.shape);
  const Extents to = strides_of(out.shape);
  BoxCopy copy{in.buffer, out.buffer};
  for (int axis = 0; axis < to.rank(); ++axis) {
    const int own = axis - (to.rank() - from.rank());
    const int64_t size = own < 0 ? 1 : in.shape[own];
    copy.axes.push_back({out.shape[axis] / size, 0, size * to[axis]});
    if (own >= 0) copy.axes.push_back({size, from[own], to[axis]});
  }
  return copy;
}

void fill(const Call& call, Sources sources, const Tensor& element) {
  repeating({{element.dtype}, call.queue.table(element)}, call.outputs[0]).enqueue(call.queue, sources);
}

void copy_parts(Queue& queue, Sources sources, const Operand& whole, std::span<const Operand> parts, int64_t axis,
                bool joins) {
  const int64_t rows = whole.shape.count(0, normalize_axis(axis, whole.shape.rank()));
  const int64_t stride = whole.count() / rows;
  int64_t start = 0;
  for (const Operand& part : parts) {
    const int64_t width = part.count() / rows;
    const BoxCopy copy = joins ? BoxCopy{part.buffer, whole.buffer, 0, start, {{rows, width, stride}, {width, 1, 1}}}
                               : BoxCopy{whole.buffer, part.buffer, start, 0, {{rows, stride, width}, {width, 1, 1}}};
    copy.enqueue(queue, sources);
    start += width;
  }
}

void pad(const Call& call, Sources sources) {
  const Operand& in = call.inputs[0];
  const Operand& filler = call.inputs[2];
  const bool has_filler = filler.present() && filler.count() > 0;
  fill(call, sources, has_filler ? Tensor::copy_of(filler) : Tensor::cast_of(Tensor::of<float>({}, {0}), in.dtype));
  const auto pads = ops::pads_of(call.input_views());
  const Extents from = strides_of(in.shape);
  const Extents to = strides_of(call.outputs[0].shape);
  BoxCopy copy{in.buffer, call.outputs[0].buffer};
  for (int axis = 0; axis < from.rank(); ++axis) {
    const auto [before, first, end] = pads[axis];
    if (end <= first) return;
    copy.from += first * from[axis];
    copy.to += (first + before) * to[axis];
    copy.axes.push_back({end - first, from[axis], to[axis]});
  }
  copy.enqueue(call.queue, sources);
}

void resample(Queue& queue, const Source& source, const ops::ResizedAxis& axis, Buffer in, const Operand& out) {
  const int64_t taps = axis.taps();
  const Tensor positions = Tensor::allocate(DType::kInt64, {axis.output, taps});
  const Tensor weights = Tensor::allocate(DType::kFloat64, {axis.output, taps});
  for (int64_t at = 0; at < axis.output; ++at) {
    axis.sample(at, &positions.elements<int64_t>()[at * taps], &weights.elements<double>()[at * taps]);
  }
  queue.launch_threads(source, out.count(),
                       {in, out.buffer, queue.table(Tensor::cast_of(positions, DType::kInt32)),
                        queue.table(Tensor::cast_of(weights, DType::kFloat32)), out.count(), axis.input, axis.output,
                        out.shape.count(axis.axis + 1, out.shape.rank()), taps});
}

}  // namespace

std::unique_ptr<Kernel> make_transpose(DType dtype, const Integers& order) {
  return simple_kernel(BoxCopy::sources(dtype), [order](const Call& call, Sources sources) {
    const Extents& shape = call.outputs[0].shape;
    const Extents from = strides_of(call.inputs[0].shape);
    const Extents to = strides_of(shape);
    BoxCopy copy{call.inputs[0].buffer, call.outputs[0].buffer};
    for (int axis = 0; axis < shape.rank(); ++axis) {
      copy.axes.push_back({shape[axis], from[order.empty() ? shape.rank() - 1 - axis : order[axis]], to[axis]});
    }
    copy.enqueue(call.queue, sources);
  });
}

std::unique_ptr<Kernel> make_slice(DType dtype) {
  return simple_kernel(
      BoxCopy::sources(dtype),
      [](const Call& call, Sources sources) {
        const auto slices = ops::slices_of(call.input_views());
        const Extents from = strides_of(call.inputs[0].shape);
        const Extents to = strides_of(call.outputs[0].shape);
        BoxCopy copy{call.inputs[0].buffer, call.outputs[0].buffer};
        for (int axis = 0; axis < from.rank(); ++axis) {
          copy.from += slices[axis].first * from[axis];
          copy.axes.push_back({slices[axis].count, slices[axis].step * from[axis], to[axis]});
        }
        copy.enqueue(call.queue, sources);
      },
      1);
}

std::unique_ptr<Kernel> make_concat(DType dtype, int64_t axis) {
  return simple_kernel(BoxCopy::sources(dtype), [axis](const Call& call, Sources sources) {
    copy_parts(call.queue, sources, call.outputs[0], call.inputs, axis, true);
  });
}

std::unique_ptr<Kernel> make_split(DType dtype, int64_t axis) {
  return simple_kernel(
      BoxCopy::sources(dtype),
      [axis](const Call& call, Sources sources) {
        copy_parts(call.queue, sources, call.inputs[0], call.outputs, axis, false);
      },
      1);
}

std::unique_ptr<Kernel> make_repeat(DType dtype) {
  return simple_kernel(
      BoxCopy::sources(dtype),
      [](const Call& call, Sources sources) {
        repeating(call.inputs[0], call.outputs[0]).enqueue(call.queue, sources);
      },
      1);
}

std::unique_ptr<Kernel> make_fill(const Tensor& element) {
  return simple_kernel(
      BoxCopy::sources(element.dtype), [element](const Call& call, Sources sources) { fill(call, sources, element); },
      0);
}

std::unique_ptr<Kernel> make_pad(DType dtype) { return simple_kernel(BoxCopy::sources(dtype), pad, 1); }

std::unique_ptr<Kernel> make_trilu(DType dtype, bool upper) {
  Source source{.files = {"triangle"}};
  source.define("UNIT", unit_name(byte_size(dtype, 1)));
  return simple_kernel(
      {source},
      [upper](const Call& call, Sources sources) {
        const Operand& in = call.inputs[0];
        const int64_t rows = in.shape[in.shape.rank() - 2];
        const int64_t columns = in.shape.back();
        const int64_t diagonal =
            call.inputs[1].present() ? std::clamp(call.inputs[1].integer_at(0), -rows, columns) : 0;
        call.queue.launch_threads(sources[0], in.count(),
                                  {in.buffer, call.outputs[0].buffer, in.count(), rows, columns, diagonal, upper});
      },
      1);
}

std::unique_ptr<Kernel> make_gather(DType dtype, DType indices, int64_t axis, bool by_element) {
  Source form{.files = {"gather"}};
  form.define("INDEX", type_name(indices)).define("BY_ELEMENT", by_element);
  std::vector<Source> forms = sources_by_unit(form, dtype);
  if (by_element) forms.resize(1);
  return simple_kernel(std::move(forms), [=](const Call& call, Sources sources) {
    const Extents& shape = call.inputs[0].shape;
    const int64_t along = normalize_axis(axis, shape.rank());
    if (shape[along] == 0) ops::checked_index(0, 0);
    const int64_t inner = shape.count(along + 1, shape.rank());
    const auto [source, unit] = widest_unit(sources, inner);
    const int64_t count = call.outputs[0].count() / unit;
    call.queue.launch_threads(
        source, count,
        {call.inputs[0].buffer, call.inputs[1].buffer, call.outputs[0].buffer, call.queue.fault(), count, shape[along],
         by_element ? call.inputs[1].shape[along] : call.inputs[1].count(), inner / unit});
  });
}

std::unique_ptr<Kernel> make_resize(DType dtype, const Attributes& attributes) {
  std::vector<Source> forms = BoxCopy::sources(dtype);
  forms.push_back(Source{.files = {"resample"}}.define("ELEMENT", type_name(dtype)));
  return simple_kernel(
      std::move(forms),
      [attributes](const Call& call, Sources sources) {
        const Operand& out = call.outputs[0];
        const ops::Resizing resizing(attributes, call.input_views(), out.shape);
        Operand image = call.inputs[0];
        if (resizing.steps().empty()) repeating(image, out).enqueue(call.queue, sources.first(sources.size() - 1));
        for (int turn = 0; const ops::ResizedAxis& axis : resizing.steps()) {
          Buffer in = image.buffer;
          image.shape[axis.axis] = axis.output;
          image.buffer =
              &axis == &resizing.steps().back() ? out.buffer : call.queue.workspace(turn++ % 2, image.size_bytes());
          resample(call.queue, sources.back(), axis, in, image);
        }
      },
      1);
}

}  // namespace burnish::gpu
