#pragma once

#include "formats/onnx/proto.h"
#include "formats/onnx/tensor_reader.h"

namespace burnish::onnx {

/// The value of an attribute that holds no graph. An `Encoded` one has all of the fields but the name, with any
/// external tensor brought inside.
Attribute::Value read_attribute(const AttributeProto& attribute, TensorReader& tensors);

/// The output of a Constant node whose one attribute has this name and value. Null when it is none of the standard's.
ConstantPtr read_constant(std::string_view name, const AttributeProto& attribute, TensorReader& tensors);

}  // namespace burnish::onnx
