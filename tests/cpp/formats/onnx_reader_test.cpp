#include <random>

#include "base/mapped_file.h"
#include "formats/onnx/writer.h"
#include "onnx_files.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace burnish::onnx {
namespace {

namespace fs = std::filesystem;
using OnnxReader = OnnxFiles;

const Message kRelu = model_proto(graph_proto({node_proto("Relu", {"x"}, {"y"})}));

const Constant& weight_of(const OnnxFile& file) { return *file.graph.constant(file.graph.body.nodes[0].input(0)); }

Message call(std::string_view function, const std::string& input, const std::string& output) {
  return node_proto(function, {input}, {output}).string(node_field::kDomain, "local");
}

Message function_proto(std::string_view name, const std::vector<Message>& nodes) {
  using namespace function_field;
  Message function = Message().string(kName, name).string(kDomain, "local").string(kInput, "x").string(kOutput, "y");
  for (const Message& node : nodes) function.message(kNode, node);
  return function;
}

// F0 calls F1 so many times, and so on down to a Neg.
Message chain_of_functions(int depth, int calls) {
  Message model = model_proto(graph_proto({call("F0", "x", "y")}));
  for (int level = 0; level < depth; ++level) {
    std::vector<Message> nodes = {call(text("F{}", level + 1), "x", "y")};
    for (int more = 1; more < calls; ++more) nodes.push_back(call(text("F{}", level + 1), "x", text("t{}", more)));
    model.message(model_field::kFunction, function_proto(text("F{}", level), nodes));
  }
  return model.message(model_field::kFunction, function_proto(text("F{}", depth), {node_proto("Neg", {"x"}, {"y"})}));
}

Message nested_graphs(int depth) {
  Message node = node_proto("Neg", {"x"}, {"y"});
  for (int level = 0; level < depth; ++level) {
    node = node_proto("Odd", {}, {"y"}, {graph_attribute("body", block_proto({node}, "y"))});
  }
  return model_proto(graph_proto({node}));
}

Message sparse_proto(const Integers& positions) {
  Message indices = tensor_proto("", {std::ssize(positions)}, DType::kInt64);
  Message values = tensor_proto("w", {std::ssize(positions)});
  for (const int64_t position : positions) {
    indices.integer(tensor_field::kInt64Data, position);
    values.real(tensor_field::kFloatData, static_cast<float>(position));
  }
  using namespace sparse_field;
  return Message().message(kValues, values).message(kIndices, indices).integer(kDims, 4);
}

Message model_of_sparse(const Integers& positions) {
  return model_proto(graph_proto({node_proto("Identity", {"w"}, {"y"})})
                         .message(graph_field::kSparseInitializer, sparse_proto(positions)));
}

TEST_F(OnnxReader, TakesFieldsPackedOrNotInAnyOrder) {
  using namespace tensor_field;
  const float last[] = {3, 4};
  const Message tensor = Message()
                             .real(kFloatData, 1)
                             .string(kName, "w")
                             .string(999, "unknown")
                             .real(kFloatData, 2)
                             .string(kDims, "\2\2")
                             .string(kFloatData, {reinterpret_cast<const char*>(last), sizeof(last)})
                             .integer(kDataType, 1);
  EXPECT_TRUE(matches(weight_of(read(model_of_tensor(tensor))).materialize(), Tensor::of<float>({2, 2}, {1, 2, 3, 4})));
}

TEST_F(OnnxReader, SortsAndChecksSparsePositions) {
  EXPECT_TRUE(matches(weight_of(read(model_of_sparse({3, 1}))).materialize(), Tensor::of<float>({4}, {0, 1, 0, 3})));
  EXPECT_ERROR(read(model_of_sparse({4})), "the index 4 is outside the shape [4]");
  EXPECT_ERROR(read(model_of_sparse({1, 1})), "two values at position 1");
}

TEST_F(OnnxReader, ProvesNothingFromNames) {
  const Shape square = {Dim::symbol("n"), Dim::symbol("n"), -1, 4};
  const Graph graph = read(model_proto(graph_proto({node_proto("Relu", {"x"}, {"y"})}, {}, square))).graph;
  const TensorType& input = graph.type(graph.body.inputs[0]);
  EXPECT_NE(input.dim(0), input.dim(1));
  EXPECT_FALSE(input.dim(2).value());
  EXPECT_EQ(input.dim(3), 4);
  EXPECT_EQ(graph.origin->input_shapes.at("x")[1], Dim::symbol("n"));
}

TEST_F(OnnxReader, CarriesWhatItMustNotInterpret) {
  const auto is_carried = [&](std::string_view op, int64_t opset) {
    return read(model_proto(graph_proto({node_proto(op, {"x"}, {"y"})}), opset)).graph.body.nodes[0].definition ==
           nullptr;
  };
  EXPECT_FALSE(is_carried("Relu", 29));
  EXPECT_TRUE(is_carried("Relu", 30));
  EXPECT_TRUE(is_carried("Silu", 17));
  EXPECT_TRUE(is_carried("com.microsoft.Gelu", 17));
  EXPECT_TRUE(is_carried("Gelu", 19));
  EXPECT_FALSE(is_carried("Gelu", 20));
  EXPECT_ERROR(is_carried("Relu", 6), "has opset 6, and Burnish reads opset 7 and later");
}

TEST_F(OnnxReader, SortsALongChainGivenBackwards) {
  constexpr int kLength = 100'000;
  std::vector<Message> nodes = {node_proto("Neg", {"v1"}, {"y"})};
  for (int i = 1; i < kLength; ++i) {
    nodes.push_back(node_proto("Neg", {i + 1 < kLength ? text("v{}", i + 1) : "x"}, {text("v{}", i)}));
  }
  const Graph graph = read(model_proto(graph_proto(nodes))).graph;
  ASSERT_EQ(graph.body.nodes.size(), kLength);
  EXPECT_EQ(graph.body.nodes.front().input(0), graph.body.inputs[0]);
}

TEST_F(OnnxReader, MapsThirtyGigabytes) {
  constexpr int64_t kEach = int64_t{5} << 30;
  std::ofstream data(put("m/w.bin", ""), std::ios::binary);
  std::vector<Message> weights;
  Texts names;
  for (char mark = 1; mark <= 6; ++mark) {
    data.seekp(mark * kEach - 1).put(mark);
    const Message weight = tensor_proto(names.emplace_back(text("w{}", int{mark})), {kEach}, DType::kUint8);
    weights.push_back(stored_in(weight, "w.bin", std::to_string((mark - 1) * kEach)));
  }
  data.close();
  const OnnxFile file = read(model_proto(graph_proto({node_proto("Odd", names, {"y"})}, weights)));
  EXPECT_EQ(file.files, (std::vector{folder_.path() / "m/model.onnx", folder_.path() / "m/w.bin"}));
  for (size_t i = 0; i < names.size(); ++i) {
    EXPECT_EQ(file.graph.constant(file.graph.body.nodes[0].input(i))->materialize().integer_at(kEach - 1), i + 1);
  }
}

TEST_F(OnnxReader, NamesWhatIsNoModel) {
  const auto read_bytes = [&](std::string_view bytes) { return read_onnx(put("bad.onnx", bytes)); };
  EXPECT_ERROR(read_bytes(""), "bad.onnx': the file is empty");
  EXPECT_ERROR(read_bytes("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer");
  EXPECT_ERROR(read_bytes(R"({"ir_version": 8})"), "it is JSON text");
  EXPECT_ERROR(read_bytes("ir_version: 8\ngraph {\n}\n"), "it is text");
  EXPECT_ERROR(read_bytes("PK\3\4 and more"), "zip archive");
  EXPECT_ERROR(read_onnx(folder_.path()), "not a regular file");
  const std::string whole = kRelu.bytes();
  for (size_t length = 1; length < whole.size(); ++length)
    EXPECT_ERROR(read_bytes(whole.substr(0, length)), "truncated");
}

TEST_F(OnnxReader, RefusesAGraphThatIsNone) {
  const auto read_nodes = [&](const std::vector<Message>& nodes) { return read(model_proto(graph_proto(nodes))); };
  EXPECT_ERROR(read_nodes({node_proto("Neg", {"t"}, {"y"}), node_proto("Neg", {"y"}, {"t"})}), "has a cycle");
  EXPECT_ERROR(read_nodes({node_proto("Odd", {}, {"y"}, {graph_attribute("body", block_proto({}, "y"))})}), "a cycle");
  EXPECT_ERROR(read_nodes({node_proto("Neg", {"t"}, {"y"})}), "reads 't', which nothing defines");
  EXPECT_ERROR(read_nodes({node_proto("Neg", {"x"}, {"t"})}), "nothing defines the output 'y'");
  EXPECT_ERROR(read_nodes({node_proto("Neg", {"x"}, {"y"}), node_proto("Abs", {"x"}, {"y"})}), "'y' is defined twice");
}

TEST_F(OnnxReader, HasLimits) {
  EXPECT_NO_THROW(write_onnx(read(nested_graphs(64)).graph, folder_.path() / "deep.onnx"));
  EXPECT_ERROR(read(nested_graphs(65)), "nested more than 64 deep");
  EXPECT_EQ(read(chain_of_functions(60, 1)).graph.body.nodes.size(), 1);
  EXPECT_ERROR(read(chain_of_functions(70, 1)), "nested more than 64 deep");
  EXPECT_ERROR(read(chain_of_functions(50, 2)), "expand to more than 1000000 nodes");
  const Message endless = function_proto("F", {call("F", "x", "y")});
  EXPECT_ERROR(read(model_proto(graph_proto({call("F", "x", "y")})).message(model_field::kFunction, endless)),
               "the function 'F' calls itself");
  EXPECT_ERROR(read(model_of_tensor(tensor_proto("w", Integers(11, 0)))), "at most 10 dimensions");
  EXPECT_ERROR(read(model_proto(graph_proto({node_proto("Neg", {"x"}, {"y"})}, {}, Shape(11, 1)))),
               "the input 'x': a tensor can have at most 10 dimensions");
}

TEST_F(OnnxReader, RefusesSizesThatCannotBe) {
  EXPECT_ERROR(read(model_of_tensor(tensor_proto("w", {1LL << 40, 1LL << 40}))), "does not fit in 64 bits");
  EXPECT_ERROR(read(model_of_tensor(tensor_proto("w", {-1}))), "the tensor 'w': the shape [-1] has a negative size");
  EXPECT_ERROR(read(model_of_tensor(tensor_proto("w", {2}).string(tensor_field::kRawData, "four"))),
               "takes 8 bytes, but its data has 4");
  EXPECT_ERROR(read(model_of_tensor(tensor_proto("w", {1LL << 40}, DType::kString))), "but 0 strings");
}

TEST_F(OnnxReader, ChecksDataFiles) {
  const auto read_from = [&](std::string_view location, std::string_view offset = "0") {
    return read(model_of_tensor(stored_in(tensor_proto("w", {2}), location, offset)));
  };
  put("m/sub/w.bin", "12345678");
  put("m/pointer.bin", "version https://git-lfs.github.com/spec/v1\n");
  const fs::path outside = put("blobs/w.bin", "12345678");
  fs::create_symlink("sub/w.bin", folder_.path() / "m/inward.bin");
  fs::create_symlink(outside, folder_.path() / "m/outward.bin");
  fs::create_directory_symlink(outside.parent_path(), folder_.path() / "m/away");
  EXPECT_NO_THROW(read_from("./sub/w.bin"));
  EXPECT_NO_THROW(read_from("inward.bin"));
  EXPECT_ERROR(read_from("none.bin"), "none.bin' is missing");
  EXPECT_ERROR(read_from("pointer.bin"), "pointer.bin' is a Git LFS pointer");
  EXPECT_ERROR(read_from("sub/w.bin", "1"), "w.bin' is truncated");
  EXPECT_ERROR(read_from("sub/w.bin", "9223372036854775807"), "w.bin' is truncated");
  EXPECT_ERROR(read_from("sub/w.bin", "99999999999999999999"), "fits in 64 bits");
  for (const std::string location : {"../blobs/w.bin", outside.c_str(), "outward.bin", "away/w.bin"}) {
    EXPECT_ERROR(read_from(location), "leads outside the model's folder");
  }
}

TEST_F(OnnxReader, FollowsTheLinksOfTheHubCache) {
  const fs::path snapshot = folder_.path() / "repository/snapshots/abc/onnx";
  fs::create_directories(snapshot);
  put("repository/blobs/1", model_of_tensor(stored_in(tensor_proto("w", {2}), "w.bin")).bytes());
  put("repository/blobs/2", "12345678");
  fs::create_symlink("../../../blobs/1", snapshot / "model.onnx");
  fs::create_symlink("../../../blobs/2", snapshot / "w.bin");
  EXPECT_EQ(read_onnx(snapshot / "model.onnx").files.back(), snapshot / "w.bin");
}

TEST_F(OnnxReader, AGarbledFileIsReadOrRefused) {
  using attribute_field::kInt, attribute_field::kInts;
  const Message axes = attribute_proto("axes", kInts).integer(kInts, 1);
  const Message body = block_proto({node_proto("Add", {"sum", "row"}, {"next"})}, "next")
                           .message(graph_field::kInput, encode_value_info("sum", {DType::kFloat32}))
                           .message(graph_field::kInput, encode_value_info("row", {DType::kFloat32}));
  const Message one = attribute_proto("num_scan_inputs", kInt).integer(kInt, 1);
  const Message graph = graph_proto({node_proto("Unsqueeze", {"x"}, {"a"}, {axes}), node_proto("Softmax", {"a"}, {"b"}),
                                     node_proto("ReduceSum", {"b"}, {"c"}, {axes}), call("F", "c", "d"),
                                     node_proto("Mul", {"d", "w"}, {"e"}), node_proto("Split", {"e"}, {"f", "g"}),
                                     node_proto("Scan", {"v", "f"}, {"y"}, {one, graph_attribute("body", body)})},
                                    {stored_in(tensor_proto("v", {1, 4}), "w.bin")})
                            .message(graph_field::kSparseInitializer, sparse_proto({2, 0}));
  const std::string whole =
      model_proto(graph, 11)
          .message(model_field::kFunction, function_proto("F", {node_proto("Clip", {"x"}, {"y"})}))
          .bytes();
  put("w.bin", std::string(16, '1'));
  ASSERT_NO_THROW(read_onnx(put("garbled.onnx", whole)));
  std::mt19937 random(4);
  int accepted = 0;
  constexpr int kTrials = 4000;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::string bytes = whole;
    for (int change = 0; change <= trial % 3; ++change) {
      char& byte = bytes[random() % bytes.size()];
      byte = static_cast<char>(trial % 2 == 0 ? random() : byte ^ (1U << random() % 8));
    }
    try {
      const OnnxFile file = read_onnx(put("garbled.onnx", bytes));
      if (++accepted % 8 == 0) write_onnx(file.graph, folder_.path() / "again.onnx");
    } catch (const Error&) {
      continue;
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_LT(accepted, kTrials);
}

}  // namespace
}  // namespace burnish::onnx
