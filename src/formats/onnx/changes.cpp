// Every change of form that a standard operator has had since opset 7. New element types are in standard.cpp.
#include "formats/onnx/changes.h"

#include <unordered_map>

#include "formats/onnx/change_steps.h"
#include "formats/onnx/standard.h"

namespace burnish::onnx {
namespace {

using namespace steps;

constexpr Change added(std::string_view ops, int opset, std::string_view attributes) {
  return {ops, opset, nullptr, lacks_attributes, attributes};
}
constexpr Change added_input(std::string_view ops, int opset, size_t input) {
  return {ops, opset, nullptr, lacks_input, "", input};
}
constexpr Change added_values(std::string_view ops, int opset, std::string_view attribute, std::string_view values) {
  return {ops, opset, nullptr, lacks_values, attribute, 0, values};
}
constexpr Change moved_list(std::string_view ops, int opset, std::string_view attribute, size_t input) {
  return {ops, opset, attribute_to_input, list_to_attribute, attribute, input};
}
constexpr Change moved_number(std::string_view ops, int opset, std::string_view attribute, size_t input) {
  return {ops, opset, attribute_to_input, number_to_attribute, attribute, input};
}
constexpr Change relaxed(std::string_view ops, int opset, Change::Step back) { return {ops, opset, nullptr, back}; }

constexpr std::string_view kLaterReductions =
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare";

// In the order of the opsets. Reading takes an operator's rows downwards, and writing upwards.
constexpr Change kChanges[] = {
    relaxed("Max Mean Min Sum", 8, needs_no_broadcast),
    relaxed("MaxPool", 8, has_one_output),
    added("MaxPool", 8, "storage_order"),

    {"BatchNormalization", 9, drop_spatial, nullptr},
    moved_list("Resize", 9, "scales", 1),
    {"Scan", 9, never, never},

    added("AveragePool MaxPool", 10, "ceil_mode"),
    relaxed("MaxPool", 10, drop_unit_dilations),
    moved_list("Slice", 10, "starts", 1),
    moved_list("Slice", 10, "ends", 2),
    moved_list("Slice", 10, "axes", 3),
    relaxed("Slice", 10, drop_unit_steps),
    moved_number("TopK", 10, "k", 1),

    {"Clip", 11, clip_defaults_agree, clip_defaults_agree},
    moved_number("Clip", 11, "min", 1),
    moved_number("Clip", 11, "max", 2),
    added("DepthToSpace", 11, "mode"),
    relaxed("Gemm", 11, give_gemm_its_addend),
    moved_list("Pad", 11, "pads", 1),
    moved_number("Pad", 11, "value", 2),
    {"Resize", 11, resize_11_forward, resize_11_back},
    added("TopK", 11, "largest sorted"),

    added("ArgMax ArgMin", 12, "select_last_index"),
    {"Dropout", 12, has_one_output, has_one_output},  // Before, the mask had no defined value outside training.
    moved_number("Dropout", 12, "ratio", 1),
    added_input("Dropout", 12, 2),
    added("Dropout", 12, "seed"),
    added("GatherND", 12, "batch_dims"),

    relaxed("DequantizeLinear QuantizeLinear", 13, has_one_scale),
    {"Hardmax LogSoftmax Softmax", 13, softmax_forward, softmax_back},
    {"ReduceSum", 13, reduction_axes_to_input, reduction_axes_to_attribute, "axes", 1},
    relaxed("ReduceSum", 13, drop_noop_with_empty_axes),
    {"Resize", 13, resize_13_forward, resize_13_back},
    moved_list("Split", 13, "split", 1),
    moved_list("Squeeze Unsqueeze", 13, "axes", 1),

    {"BatchNormalization", 14, has_one_output, has_one_output},  // Before, further outputs meant training.
    added("BatchNormalization", 14, "training_mode"),
    added("GRU LSTM RNN", 14, "layout"),
    relaxed("Reshape", 14, drop_allowzero),

    relaxed("BatchNormalization", 15, has_scales_of_input_type),
    added("Shape", 15, "start end"),

    {"RoiAlign", 16, roi_align_forward, roi_align_back},
    added("ScatterElements ScatterND", 16, "reduction"),

    added("LpPool", 18, "ceil_mode"),
    relaxed("LpPool", 18, drop_unit_dilations),
    added_input("Pad", 18, 3),
    {kLaterReductions, 18, reduction_axes_to_input, reduction_axes_to_attribute, "axes", 1},
    relaxed(kLaterReductions, 18, drop_noop_with_empty_axes),
    added("Resize", 18, "antialias axes keep_aspect_ratio_policy"),
    added_values("ScatterElements ScatterND", 18, "reduction", "max min"),
    {"Split", 18, split_forward, split_back},

    relaxed("AveragePool", 19, drop_unit_dilations),
    added("Cast CastLike QuantizeLinear", 19, "saturate"),
    added_values("Pad", 19, "mode", "wrap"),
    added_values("Resize", 19, "coordinate_transformation_mode", "half_pixel_symmetric"),

    {"DFT", 20, dft_axis_to_input, dft_axis_to_attribute, "axis", 2},
    {"GridSample", 20, grid_sample_forward, grid_sample_back},

    added("DequantizeLinear", 21, "block_size"),
    {"GroupNormalization", 21, group_normalization_forward, group_normalization_back},
    added("GroupNormalization", 21, "stash_type"),
    added("QuantizeLinear", 21, "block_size output_dtype"),

    added("DequantizeLinear", 23, "output_dtype"),
    added("QuantizeLinear", 23, "precision"),

    added_input("Attention", 24, 6),
    {"Cast CastLike", 24, infinities_agree, infinities_agree},
    added("Cast CastLike", 24, "round_mode"),

    added("Attention", 25, "left_window_size right_window_size"),

    added("Range", 27, "stash_type"),

    relaxed("Mod", 28, truncates_reals),
    added("SpaceToDepth", 28, "mode"),

    added("CausalConvWithState", 29, "dilation"),
    relaxed("Gemm", 29, multiplies_matrices),
    {"HammingWindow", 29, hamming_forward, hamming_back},
    added("LinearAttention", 29, "v_num_heads"),
    added("MeanVarianceNormalization", 29, "epsilon"),
};

}  // namespace

std::span<const Change> changes_of(std::string_view op) {
  static const auto kByOperator = [] {
    std::unordered_map<std::string_view, std::vector<Change>> all;
    for (const Change& change : kChanges) {
      for_each_word(change.ops, [&](std::string_view name) { all[name].push_back(change); });
    }
    return all;
  }();
  const auto found = kByOperator.find(op);
  return found == kByOperator.end() ? std::span<const Change>() : found->second;
}

}  // namespace burnish::onnx
