#pragma once

// The steps that the table of changes is made of.
#include "formats/onnx/changes.h"

namespace burnish::onnx::steps {

using Step = bool(const Change&, const Site&);

/// Back from an opset that added the change's attributes, its input, or its values of an attribute.
Step lacks_attributes, lacks_input, lacks_values;
Step never, has_one_output;

/// An attribute that became an input, and back.
Step attribute_to_input, list_to_attribute, number_to_attribute;

Step drop_unit_dilations, drop_unit_steps, drop_allowzero, drop_noop_with_empty_axes, needs_no_broadcast;
Step reduction_axes_to_input, reduction_axes_to_attribute, dft_axis_to_input, dft_axis_to_attribute;
Step clip_defaults_agree, drop_spatial, give_gemm_its_addend, has_one_scale, has_scales_of_input_type;
Step softmax_forward, softmax_back, split_forward, split_back, roi_align_forward, roi_align_back;
Step resize_11_forward, resize_11_back, resize_13_forward, resize_13_back;
Step grid_sample_forward, grid_sample_back, group_normalization_forward, group_normalization_back;
Step infinities_agree, truncates_reals, multiplies_matrices;
Step hamming_forward, hamming_back;

}  // namespace burnish::onnx::steps
