#include "formats/onnx/change_steps.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "formats/onnx/standard.h"

namespace burnish::onnx::steps {
namespace {

constexpr std::string_view kTransformation = "coordinate_transformation_mode";
/// What is larger is a weight, not a setting.
constexpr int64_t kMaxAttributeElements = 1 << 20;

template <class T>
T value_or(const Site& site, std::string_view name, const T& fallback) {
  const T* value = std::get_if<T>(site.node.attributes.find(name));
  return value != nullptr ? *value : fallback;
}

std::string text_or(const Site& site, std::string_view name, const char* fallback) {
  return value_or<std::string>(site, name, fallback);
}

bool has(const Site& site, std::string_view attribute) { return site.node.attributes.find(attribute) != nullptr; }
bool given(const Site& site, size_t input) { return site.node.input(input) != ValueId::kNone; }
const TensorType& type_at(const Site& site, size_t input) { return site.graph.type(site.node.input(input)); }

void set_input(const Site& site, size_t input, ValueId value) {
  Values& inputs = site.node.inputs;
  inputs.resize(std::max(inputs.size(), input + 1), ValueId::kNone);
  inputs[input] = value;
}

void set_input(const Site& site, size_t input, Tensor tensor) {
  set_input(site, input, site.add_constant(Constant::of(std::move(tensor))));
}

std::optional<Tensor> constant_at(const Site& site, size_t input) {
  const ConstantPtr constant = site.graph.constant(site.node.input(input));
  if (!constant || !is_real(constant->dtype()) || is_packed(constant->dtype())) return std::nullopt;
  if (constant->shape().count() > kMaxAttributeElements) return std::nullopt;
  return constant->materialize();
}

bool is_empty_constant(const Site& site, size_t input) {
  const auto tensor = constant_at(site, input);
  return tensor && tensor->count() == 0;
}

bool is_constant_where(const Site& site, size_t input, FunctionRef<bool(double)> holds) {
  const auto tensor = constant_at(site, input);
  for (int64_t i = 0; tensor && i < tensor->count(); ++i) {
    if (!holds(tensor->real_at(i))) return false;
  }
  return tensor.has_value();
}

std::optional<int64_t> size_of_axis(const TensorType& type, int64_t axis) {
  if (!type.shape || axis < -type.rank() || axis >= type.rank()) return std::nullopt;
  return type.dim(axis).value();
}

bool is_last_axis(const TensorType& type, int64_t axis) {
  return axis == -1 || (type.shape && axis == type.rank() - 1);
}

// Before opset 11, the nearest element lay below when enlarging and above when shrinking. Upsample only enlarges.
std::string old_nearest_mode(const Site& site, size_t scales) {
  if (is_constant_where(site, scales, [](double scale) { return scale >= 1; })) return "floor";
  if (site.opset < 10) return constant_at(site, scales) ? "" : "floor";
  return is_constant_where(site, scales, [](double scale) { return scale <= 1; }) ? "ceil" : "";
}

// Gives a normalization's scale and bias `to` elements in place of `from`. False when that would lose any.
bool resample_scales(const Site& site, std::optional<int64_t> from, std::optional<int64_t> to) {
  if (!from || !to || std::min(*from, *to) < 1 || std::max(*from, *to) > kMaxAttributeElements) return false;
  if (*from == *to) return true;
  if (std::max(*from, *to) % std::min(*from, *to) != 0) return false;
  for (const size_t input : {1, 2}) {
    const auto source = constant_at(site, input);
    if (!source || source->shape != Extents{*from}) return false;
    const Tensor target = Tensor::allocate(source->dtype, {*to});
    const int64_t size = byte_size(source->dtype, 1);
    for (int64_t i = 0; i < *to; ++i) {
      std::memcpy(target.bytes() + i * size, source->bytes() + i * *from / *to * size, size);
    }
    for (int64_t i = 0; i < *from; ++i) {
      if (std::memcmp(source->bytes() + i * size, target.bytes() + i * *to / *from * size, size) != 0) return false;
    }
    set_input(site, input, target);
  }
  return true;
}

/// The Hamming window's coefficients before they were attributes.
constexpr float kOldHammingAlpha = 25.0F / 46, kOldHammingBeta = 21.0F / 46;

}  // namespace

bool lacks_attributes(const Change& change, const Site& site) {
  return std::ranges::none_of(site.node.attributes,
                              [&](const Attribute& attribute) { return has_word(change.attributes, attribute.name); });
}

bool lacks_input(const Change& change, const Site& site) { return !given(site, change.input); }

bool lacks_values(const Change& change, const Site& site) {
  return !has_word(change.values, text_or(site, change.attributes, ""));
}

bool never(const Change& /*change*/, const Site& /*site*/) { return false; }

bool has_one_output(const Change& /*change*/, const Site& site) { return site.node.outputs.size() == 1; }

bool attribute_to_input(const Change& change, const Site& site) {
  const Attribute::Value* value = site.node.attributes.find(change.attributes);
  if (given(site, change.input)) return false;
  if (value == nullptr) return true;
  if (const auto* integers = std::get_if<Integers>(value)) {
    set_input(site, change.input, Tensor::of({std::ssize(*integers)}, *integers));
  } else if (const auto* reals = std::get_if<std::vector<float>>(value)) {
    set_input(site, change.input, Tensor::of({std::ssize(*reals)}, *reals));
  } else if (const auto* integer = std::get_if<int64_t>(value)) {
    set_input(site, change.input, Tensor::of<int64_t>({1}, {*integer}));
  } else if (const auto* real = std::get_if<float>(value); real != nullptr && is_floating(type_at(site, 0).dtype)) {
    set_input(site, change.input, Tensor::cast_of(Tensor::of<float>({}, {*real}), type_at(site, 0).dtype));
  } else {
    return false;
  }
  site.node.attributes.erase(change.attributes);
  return true;
}

bool list_to_attribute(const Change& change, const Site& site) {
  if (!given(site, change.input)) return true;
  const auto tensor = constant_at(site, change.input);
  // An empty attribute would be taken for none.
  if (!tensor || tensor->count() == 0) return false;
  const bool floating = is_floating(tensor->dtype);
  const Tensor list = Tensor::cast_of(*tensor, floating ? DType::kFloat32 : DType::kInt64);
  if (floating) {
    site.node.attributes.set(change.attributes,
                             std::vector(list.elements<float>().begin(), list.elements<float>().end()));
  } else {
    site.node.attributes.set(change.attributes,
                             Integers(list.elements<int64_t>().begin(), list.elements<int64_t>().end()));
  }
  set_input(site, change.input, ValueId::kNone);
  return true;
}

bool number_to_attribute(const Change& change, const Site& site) {
  if (!given(site, change.input)) return true;
  const auto tensor = constant_at(site, change.input);
  if (!tensor || tensor->count() != 1) return false;
  if (is_floating(tensor->dtype)) {
    const double number = tensor->real_at(0);
    if (static_cast<float>(number) != number && !std::isnan(number)) return false;
    site.node.attributes.set(change.attributes, static_cast<float>(number));
  } else {
    site.node.attributes.set(change.attributes, tensor->integer_at(0));
  }
  set_input(site, change.input, ValueId::kNone);
  return true;
}

bool drop_unit_dilations(const Change& /*change*/, const Site& site) {
  const Integers dilations = value_or<Integers>(site, "dilations", {});
  site.node.attributes.erase("dilations");
  return std::ranges::count(dilations, 1) == std::ssize(dilations);
}

bool drop_unit_steps(const Change& /*change*/, const Site& site) {
  const bool unit = !given(site, 4) || is_constant_where(site, 4, [](double step) { return step == 1; });
  set_input(site, 4, ValueId::kNone);
  return unit;
}

bool drop_allowzero(const Change& /*change*/, const Site& site) {
  const auto& sizes = type_at(site, 1).contents;
  const auto never_zero = [](const Dim& size) { return size.value() ? size != 0 : (size - 1).never_negative(); };
  const bool idle = !has(site, "allowzero") || (sizes && std::ranges::all_of(*sizes, never_zero));
  site.node.attributes.erase("allowzero");
  return idle;
}

bool drop_noop_with_empty_axes(const Change& /*change*/, const Site& site) {
  const bool idle = !has(site, "noop_with_empty_axes") || (given(site, 1) && !is_empty_constant(site, 1));
  site.node.attributes.erase("noop_with_empty_axes");
  return idle;
}

bool needs_no_broadcast(const Change& /*change*/, const Site& site) {
  const auto& first = type_at(site, 0).shape;
  const auto may_equal = [](const Dim& a, const Dim& b) { return !a.value() || !b.value() || a == b; };
  return std::ranges::all_of(site.node.inputs, [&](ValueId input) {
    const auto& other = site.graph.type(input).shape;
    return !first || !other || std::ranges::equal(*first, *other, may_equal);
  });
}

bool reduction_axes_to_input(const Change& change, const Site& site) {
  if (value_or<Integers>(site, "axes", {0}).empty()) site.node.attributes.erase("axes");
  return attribute_to_input(change, site);
}

bool reduction_axes_to_attribute(const Change& change, const Site& site) {
  if (is_empty_constant(site, change.input)) set_input(site, change.input, ValueId::kNone);
  return list_to_attribute(change, site);
}

bool dft_axis_to_input(const Change& change, const Site& site) {
  if (given(site, change.input)) return false;
  set_input(site, change.input, Tensor::of<int64_t>({}, {value_or<int64_t>(site, "axis", 1)}));
  site.node.attributes.erase("axis");
  return true;
}

bool dft_axis_to_attribute(const Change& change, const Site& site) {
  site.node.attributes.set("axis", -2);
  return number_to_attribute(change, site);
}

// An omitted bound was the end of float32's range, and is now that of the operand's.
bool clip_defaults_agree(const Change& /*change*/, const Site& site) {
  return type_at(site, 0).dtype != DType::kFloat64 || (has(site, "min") && has(site, "max"));
}

bool drop_spatial(const Change& /*change*/, const Site& site) {
  const bool spatial = value_or<int64_t>(site, "spatial", 1) == 1;
  site.node.attributes.erase("spatial");
  return spatial;
}

bool give_gemm_its_addend(const Change& /*change*/, const Site& site) {
  if (given(site, 2)) return true;
  if (!is_real(type_at(site, 0).dtype)) return false;
  set_input(site, 2, Tensor::cast_of(Tensor::of<float>({1}, {0}), type_at(site, 0).dtype));
  site.node.attributes.erase("beta");
  return true;
}

bool has_one_scale(const Change& /*change*/, const Site& site) {
  site.node.attributes.erase("axis");
  return size_of_axis(type_at(site, 1), 0).value_or(1) == 1;
}

bool has_scales_of_input_type(const Change& /*change*/, const Site& site) {
  const DType dtype = type_at(site, 0).dtype;
  return type_at(site, 1).dtype == dtype && (site.opset == 14 || type_at(site, 3).dtype == dtype);
}

// Before opset 24, saturating to a type that has no negative zero made an infinity NaN.
bool infinities_agree(const Change& /*change*/, const Site& site) {
  const auto to = given(site, 1) ? type_at(site, 1).dtype : dtype_from_number(value_or<int64_t>(site, "to", 0));
  return value_or<int64_t>(site, "saturate", 1) == 0 || (to != DType::kFloat8E4M3FNUZ && to != DType::kFloat8E5M2FNUZ);
}

bool truncates_reals(const Change& /*change*/, const Site& site) {
  return !is_floating(type_at(site, 0).dtype) || value_or<int64_t>(site, "fmod", 0) != 0;
}

bool multiplies_matrices(const Change& /*change*/, const Site& site) {
  return !type_at(site, 0).shape || type_at(site, 0).rank() == 2;
}

// Before opset 13 these ran over all axes from `axis` on. See flat_softmax.h for more than one.
bool softmax_forward(const Change& /*change*/, const Site& site) {
  if (!has(site, "axis")) site.node.attributes.set("axis", 1);
  return is_last_axis(type_at(site, 0), value_or<int64_t>(site, "axis", 1));
}

bool softmax_back(const Change& /*change*/, const Site& site) {
  if (!has(site, "axis")) site.node.attributes.set("axis", -1);
  return is_last_axis(type_at(site, 0), value_or<int64_t>(site, "axis", -1));
}

bool split_forward(const Change& /*change*/, const Site& site) {
  if (!given(site, 1)) site.node.attributes.set("num_outputs", std::ssize(site.node.outputs));
  return true;
}

// The older form has only equal parts. A size that is not known is taken to divide, as it did in the file.
bool split_back(const Change& /*change*/, const Site& site) {
  site.node.attributes.erase("num_outputs");
  const auto size = size_of_axis(type_at(site, 0), value_or<int64_t>(site, "axis", 0));
  const int64_t parts = std::ssize(site.node.outputs);
  if (given(site, 1) || !size || parts == 0 || *size % parts == 0) return true;
  Integers sizes(parts, *size / parts + 1);
  sizes.back() = *size - sizes.front() * (parts - 1);
  set_input(site, 1, Tensor::of({parts}, sizes));
  return sizes.back() >= 0;
}

bool roi_align_forward(const Change& /*change*/, const Site& site) {
  // PyTorch's exporter writes the attribute early, and ONNX Runtime obeys it.
  if (has(site, kTransformation)) return false;
  site.node.attributes.set(kTransformation, "output_half_pixel");
  return true;
}

bool roi_align_back(const Change& /*change*/, const Site& site) {
  const bool unshifted = text_or(site, kTransformation, "half_pixel") == "output_half_pixel";
  site.node.attributes.erase(kTransformation);
  return unshifted;
}

bool resize_11_forward(const Change& /*change*/, const Site& site) {
  const std::string mode = text_or(site, "mode", "nearest");
  if (site.node.inputs.size() != 2 || (mode != "nearest" && mode != "linear")) return false;
  site.node.inputs.insert(site.node.inputs.begin() + 1, ValueId::kNone);
  site.node.attributes.set(kTransformation, "asymmetric");
  if (mode == "linear") return true;
  const std::string rounding = old_nearest_mode(site, 2);
  site.node.attributes.set("nearest_mode", rounding);
  return !rounding.empty();
}

bool resize_11_back(const Change& /*change*/, const Site& site) {
  const std::string mode = text_or(site, "mode", "nearest");
  const std::string rounding = old_nearest_mode(site, 2);
  if (given(site, 3) || text_or(site, kTransformation, "half_pixel") != "asymmetric") return false;
  if (mode == "nearest" && rounding != text_or(site, "nearest_mode", "round_prefer_floor")) return false;
  if (mode != "nearest" && (mode != "linear" || (site.opset < 10 && rounding.empty()))) return false;
  site.node.inputs = {site.node.input(0), site.node.input(2)};
  site.node.attributes = {{"mode", mode}};
  return true;
}

// Opset 11 has empty tensors in place of an omitted roi or scales.
bool resize_13_forward(const Change& /*change*/, const Site& site) {
  for (const size_t input : {1, 2}) {
    if (is_empty_constant(site, input)) set_input(site, input, ValueId::kNone);
  }
  return text_or(site, kTransformation, "") != "tf_half_pixel_for_nn";
}

bool resize_13_back(const Change& /*change*/, const Site& site) {
  for (const size_t input : {1, 2}) {
    if (!given(site, input)) set_input(site, input, Tensor::allocate(DType::kFloat32, {0}));
  }
  return true;
}

bool grid_sample_forward(const Change& /*change*/, const Site& site) {
  const std::string mode = text_or(site, "mode", "bilinear");
  site.node.attributes.set("mode", mode == "nearest" ? mode : mode.substr(std::min<size_t>(2, mode.size())));
  return has_word("bilinear bicubic nearest", mode);
}

bool grid_sample_back(const Change& /*change*/, const Site& site) {
  const std::string mode = text_or(site, "mode", "linear");
  site.node.attributes.set("mode", mode == "nearest" ? mode : "bi" + mode);
  return !type_at(site, 0).shape || type_at(site, 0).rank() == 4;
}

// Opset 18 has a scale and a bias for each group, and opset 21 for each channel.
bool group_normalization_forward(const Change& /*change*/, const Site& site) {
  return resample_scales(site, value_or<int64_t>(site, "num_groups", 0), size_of_axis(type_at(site, 0), 1));
}

bool group_normalization_back(const Change& /*change*/, const Site& site) {
  return resample_scales(site, size_of_axis(type_at(site, 1), 0), value_or<int64_t>(site, "num_groups", 0));
}

bool hamming_forward(const Change& /*change*/, const Site& site) {
  if (has(site, "alpha") || has(site, "beta")) return false;
  site.node.attributes.set("alpha", kOldHammingAlpha);
  site.node.attributes.set("beta", kOldHammingBeta);
  return true;
}

bool hamming_back(const Change& /*change*/, const Site& site) {
  const bool old = value_or(site, "alpha", 0.0F) == kOldHammingAlpha && value_or(site, "beta", 0.0F) == kOldHammingBeta;
  site.node.attributes.erase("alpha");
  site.node.attributes.erase("beta");
  return old;
}

}  // namespace burnish::onnx::steps
