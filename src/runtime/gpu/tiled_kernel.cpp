#include "runtime/gpu/tiled_kernel.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "base/arithmetic.h"
#include "base/console.h"

namespace burnish::gpu {
namespace {

Tensor random_like(DType dtype, const Extents& shape, std::minstd_rand& random) {
  std::vector<float> values(shape.count());
  for (float& value : values) value = static_cast<float>(random() % 257) / 128 - 1;
  if (dtype == DType::kBool) std::ranges::transform(values, values.begin(), [](float value) { return value > 0; });
  return Tensor::cast_of({DType::kFloat32, shape, values.data()}, dtype);
}

}  // namespace

int64_t TiledKernel::Grid::blocks(const Variant& variant) const {
  return count * ceil_div(rows, variant.rows) * ceil_div(columns, variant.columns);
}

Source TiledKernel::tiled_source(TileForm form, DType dtype, bool whole_chunks,
                                 std::initializer_list<std::string_view> files) {
  constexpr std::array kFiles = {"tile_plain", "tile_mma", "tile_mma", "tile_amd", "tile_amd"};
  Source source{.files = {"panel", kFiles[static_cast<size_t>(form)]}};
  source.files.insert(source.files.end(), files);
  return source.define("ELEMENT", type_name(dtype))
      .define("TEAM_LANES", team_lanes(form))
      .define("PRODUCTS_IN_BACKGROUND", form == TileForm::kWgmma)
      .define("WHOLE_CHUNKS", whole_chunks);
}

std::vector<Source> TiledKernel::sources(FunctionRef<bool(const std::string&)> wanted) const {
  std::vector<Source> all;
  for (const Variant& variant : variants_) {
    if (variant.is_usual || &variant == &variants_.back() || wanted(variant.name)) all.push_back(variant.source);
  }
  return all;
}

const TiledKernel::Variant& TiledKernel::usual_variant(const Call& call) const {
  const Grid grid = grid_of(call);
  const Variant* chosen = &variants_.back();
  for (const Variant& variant : variants_) {
    if (!variant.is_usual) continue;
    chosen = &variant;
    const bool is_filled = 2 * grid.rows > variant.rows && 2 * grid.columns > variant.columns;
    if (is_filled && 3 * grid.blocks(variant) >= 2 * call.queue.residence().device.facts().processors) break;
  }
  return *chosen;
}

void TiledKernel::enqueue(const Call& call) const {
  const Variant* chosen = &usual_variant(call);
  if (Tuning* tuning = Tuning::current()) {
    const std::string key = tuning_key(*tuning, call);
    if (tuning->is_surveying()) {
      Tuning::Choice choice{foreign_variants(call), chosen->name};
      for (const Variant& variant : variants_) {
        if ((variant.form == TileForm::kPlain) == (chosen->form == TileForm::kPlain))
          choice.variants.push_back(variant.name);
      }
      tuning->offer(key, choice);
    }
    const auto tuned = std::ranges::find(variants_, tuning->winner(key), &Variant::name);
    if (tuned == variants_.end() && launch_foreign(call, tuning->winner(key))) return;
    if (tuned != variants_.end()) chosen = &*tuned;
  }
  launch(call, is_sound(call, *chosen) ? *chosen : variants_.back());
}

bool TiledKernel::is_sound(const Call& call, const Variant& variant) const {
  if (variant.form == TileForm::kPlain) return true;
  Device& device = call.queue.residence().device;
  return device.passes(variant.source, [&] {
    std::string fault;
    try {
      fault = compare_with_plain(call, variant);
    } catch (const Error& error) {
      fault = error.what();
    }
    if (!fault.empty()) {
      print(stderr, text("warning: on {}, the {} kernel {} failed its check, so the slower plain form runs: {}\n",
                         device.facts().name, variant.source.files.back(), variant.name, fault));
    }
    return fault.empty();
  });
}

// Empty where they agree.
std::string TiledKernel::compare_with_plain(const Call& call, const Variant& variant) const {
  // Several roundings to fp16. A wrong layout is off by about as much as the values are large.
  constexpr float kTolerance = 4e-3F;
  Queue queue(call.queue.residence());
  std::minstd_rand random;
  const std::vector<Extents> shapes = specimen(call);
  const auto made_up = [&](DType dtype, const Extents& shape) {
    return dtype == DType::kUndefined ? Operand()
                                      : Operand{{dtype, shape}, queue.table(random_like(dtype, shape, random))};
  };
  std::vector<Operand> inputs(call.inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = made_up(call.inputs[i].dtype, shapes[i]);
  const auto result_of = [&](const Variant& each) {
    const Operand output = made_up(call.outputs[0].dtype, shapes.back());
    launch({inputs, {&output, 1}, queue}, each);
    const Tensor result = Tensor::allocate(output.dtype, output.shape);
    queue.stream().download(result.data, output.buffer, result.size_bytes());
    queue.finish();
    return Tensor::cast_of(result, DType::kFloat32);
  };
  const Tensor plain = result_of(variants_.back());
  const Tensor own = result_of(variant);
  const std::span<const float> expected = plain.elements<const float>();
  const std::span<const float> actual = own.elements<const float>();
  float largest = 0;
  for (const float value : expected) largest = std::max(largest, std::abs(value));
  const auto [right, wrong] = std::ranges::mismatch(expected, actual, [&](float a, float b) {
    return std::abs(a - b) <= kTolerance * largest || (std::isnan(a) && std::isnan(b));
  });
  return right == expected.end() ? "" : text("element {} is {}, not {}", right - expected.begin(), *wrong, *right);
}

}  // namespace burnish::gpu
