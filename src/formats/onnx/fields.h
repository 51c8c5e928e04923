#pragma once

// The field numbers of onnx.proto, a namespace to a message.
namespace burnish::onnx {

namespace model_field {
constexpr int kIrVersion = 1, kProducerName = 2, kProducerVersion = 3, kGraph = 7, kOpsetImport = 8, kMetadata = 14,
              kTrainingInfo = 20, kFunction = 25;
}
namespace opset_field {
constexpr int kDomain = 1, kVersion = 2;
}
namespace entry_field {
constexpr int kKey = 1, kValue = 2;
}
namespace function_field {
constexpr int kName = 1, kInput = 4, kOutput = 5, kNode = 7, kOpsetImport = 9, kDomain = 10, kDefault = 11,
              kValueInfo = 12, kOverload = 13;
}
namespace graph_field {
constexpr int kNode = 1, kName = 2, kInitializer = 5, kInput = 11, kOutput = 12, kValueInfo = 13,
              kSparseInitializer = 15;
}
namespace node_field {
constexpr int kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7, kOverload = 8;
}
namespace attribute_field {
constexpr int kName = 1, kFloat = 2, kInt = 3, kString = 4, kTensor = 5, kGraph = 6, kFloats = 7, kInts = 8,
              kStrings = 9, kTensors = 10, kGraphs = 11, kType = 20, kReference = 21, kSparseTensor = 22,
              kSparseTensors = 23;
/// AttributeType's numbers follow the order of the fields above.
constexpr int type_stored_in(int field) { return field >= kSparseTensor ? field - 11 : field - 1; }
}  // namespace attribute_field
namespace tensor_field {
constexpr int kDims = 1, kDataType = 2, kSegment = 3, kFloatData = 4, kInt32Data = 5, kStringData = 6, kInt64Data = 7,
              kName = 8, kRawData = 9, kDoubleData = 10, kUint64Data = 11, kExternalData = 13, kDataLocation = 14;
constexpr int kLocationExternal = 1;
}  // namespace tensor_field
namespace sparse_field {
constexpr int kValues = 1, kIndices = 2, kDims = 3;
}
namespace value_info_field {
constexpr int kName = 1, kType = 2;
}
namespace type_field {
constexpr int kTensorType = 1;
}
namespace tensor_type_field {
constexpr int kElementType = 1, kShape = 2;
}
namespace shape_field {
constexpr int kDim = 1;
}
namespace dimension_field {
constexpr int kValue = 1, kParam = 2;
}

}  // namespace burnish::onnx
