#include "runtime/gpu/box_copy.h"

#include <bit>
#include <numeric>
#include <ranges>

namespace burnish::gpu {
namespace {

using Axis = BoxCopy::Axis;

constexpr size_t kKernelAxes = 5;

// Innermost first, with those joined that follow each other on both sides.
std::vector<Axis> merged(const std::vector<Axis>& axes) {
  std::vector<Axis> joined;
  for (const Axis& axis : axes | std::views::reverse) {
    if (axis.size == 1) continue;
    Axis* inner = joined.empty() ? nullptr : &joined.back();
    if (inner != nullptr && axis.from == inner->size * inner->from && axis.to == inner->size * inner->to) {
      inner->size *= axis.size;
    } else {
      joined.push_back(axis);
    }
  }
  return joined;
}

void launch(Queue& queue, const Source& source, BoxCopy copy) {
  if (copy.axes.size() > kKernelAxes) {
    const Axis outer = copy.axes.back();
    copy.axes.pop_back();
    for (int64_t i = 0; i < outer.size; ++i, copy.from += outer.from, copy.to += outer.to) launch(queue, source, copy);
    return;
  }
  int64_t count = 1;
  for (const Axis& axis : copy.axes) count *= axis.size;
  Arguments arguments = {copy.in, copy.out, count, std::ssize(copy.axes), copy.from, copy.to};
  copy.axes.resize(kKernelAxes);
  for (const Axis& axis : copy.axes) arguments.insert(arguments.end(), {axis.size, axis.from, axis.to});
  queue.launch_threads(source, count, std::move(arguments));
}

}  // namespace

std::vector<Source> sources_by_unit(const Source& source, DType dtype) {
  std::vector<Source> sources;
  for (int64_t bytes = byte_size(dtype, 1); bytes <= 16; bytes *= 2)
    sources.emplace_back(source).define("UNIT", unit_name(bytes));
  return sources;
}

std::pair<const Source&, int64_t> widest_unit(std::span<const Source> sources, int64_t elements) {
  const size_t doublings = std::min<size_t>(std::countr_zero(static_cast<uint64_t>(elements)), sources.size() - 1);
  return {sources[doublings], int64_t{1} << doublings};
}

void BoxCopy::enqueue(Queue& queue, std::span<const Source> sources) const {
  BoxCopy copy{in, out, from, to, merged(axes)};
  if (copy.axes.empty() || copy.axes[0].from != 1 || copy.axes[0].to != 1) return launch(queue, sources[0], copy);
  std::vector<int64_t*> in_units = {&copy.from, &copy.to, &copy.axes[0].size};
  for (Axis& axis : std::span(copy.axes).subspan(1)) in_units.insert(in_units.end(), {&axis.from, &axis.to});
  int64_t common = 0;
  for (const int64_t* number : in_units) common = std::gcd(common, *number);
  const auto [source, unit] = widest_unit(sources, common);
  for (int64_t* number : in_units) *number /= unit;
  launch(queue, source, copy);
}

}  // namespace burnish::gpu
