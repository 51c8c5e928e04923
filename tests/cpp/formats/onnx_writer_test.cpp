#include <sys/stat.h>

#include "base/mapped_file.h"
#include "formats/onnx/proto.h"
#include "formats/onnx/writer.h"
#include "ir/builder.h"
#include "ir/signature.h"
#include "onnx_files.h"
#include "support/errors.h"

namespace burnish::onnx {
namespace {

class OnnxWriter : public OnnxFiles {
 protected:
  using Body = FunctionRef<ValueId(Builder&, ValueId x)>;

  /// Writes a graph as a pass might leave one that came from a file of these versions.
  const ModelProto& write(int64_t opset, int64_t ir_version, Body body) {
    Builder builder;
    builder.set_origin(std::make_shared<Origin>(Origin{.ir_version = ir_version, .opsets = {{"", opset}}}));
    builder.output("y", body(builder, builder.input("x", {DType::kFloat32, Shape{2, 4}})));
    return write(builder.finish());
  }

  const ModelProto& write(const Graph& graph) {
    notes_.clear();
    bytes_ = read_file(write_onnx(graph, path_, {.notes = &notes_}).front());
    return model_ = parse_model(bytes_);
  }

  std::filesystem::path path_ = folder_.path() / "written.onnx";
  std::vector<std::string> notes_;
  std::string bytes_;
  ModelProto model_;
};

ValueId sum_rows(Builder& builder, ValueId x) { return builder.op("ReduceSum", {x, builder.integers({-1})}); }

TEST_F(OnnxWriter, SpellsANodeForTheOpset) {
  const auto sum = [](Builder& builder, ValueId x) { return sum_rows(builder, x); };
  const GraphProto& old = write(12, 7, sum).graph;
  EXPECT_EQ(old.nodes[0].attributes.at(0).name, "axes");
  EXPECT_TRUE(old.initializers.empty());
  EXPECT_EQ(write(13, 7, sum).graph.nodes[0].inputs.size(), 2);
  EXPECT_TRUE(notes_.empty());
}

TEST_F(OnnxWriter, RaisesVersionsToTheLeastThatServe) {
  write(11, 6, [](Builder& builder, ValueId x) { return builder.op("HardSwish", {sum_rows(builder, x)}); });
  EXPECT_EQ(model_.opsets[""], 14);
  EXPECT_EQ(model_.ir_version, 7);
  EXPECT_EQ(model_.graph.nodes[0].inputs.size(), 2);
  EXPECT_EQ(notes_.at(0), "the opset is raised from 11 to 14, which HardSwish needs");

  const auto opset_for = [&](Body body) { return write(9, 4, body).opsets.at(""); };
  EXPECT_EQ(opset_for([](Builder& b, ValueId x) { return b.op("Softmax", {x}, {{"axis", 0}}); }), 13);
  EXPECT_EQ(opset_for([](Builder& b, ValueId x) { return b.op("Shape", {x}, {{"start", 1}}); }), 15);
  EXPECT_EQ(opset_for([](Builder& b, ValueId x) { return b.op("Clip", {x, b.op("ReduceMin", {x})}); }), 11);
  EXPECT_EQ(opset_for([](Builder& b, ValueId x) { return b.op("Equal", {x, x}); }), 11);
  EXPECT_EQ(opset_for([](Builder& b, ValueId x) { return b.cast(x, DType::kFloat8E5M2); }), 19);
  EXPECT_EQ(model_.ir_version, 9);
}

TEST_F(OnnxWriter, RefusesToChangeWhatACarriedNodeMeans) {
  const auto after = [&](const std::string& op) {
    return write(11, 6, [&](Builder& builder, ValueId x) {
      return builder.op("HardSwish", builder.foreign("", op, {x}, {}, {{DType::kFloat32}}));
    });
  };
  EXPECT_EQ(after("Relu").opsets.at(""), 14);
  EXPECT_ERROR(after("Softmax"), "HardSwish needs opset 14, but Softmax is carried as opset 11 spells it");
  EXPECT_ERROR(write(17, 8, [](Builder& b, ValueId x) { return b.op("Silu", {x}); }), "must be lowered");
}

TEST_F(OnnxWriter, ItsOwnFileKeepsItsProducerAndLimits) {
  Builder builder;
  const ValueId ids = builder.input("ids", {DType::kInt64, Shape{Dim::symbol("n")}}, IntegerRange{0, 9, "the digits"});
  builder.limit_dim("n", {8, "the table"});
  builder.output("y", builder.op("Neg", {ids}));
  EXPECT_EQ(write(builder.finish()).opsets.at(""), 18);
  const std::string first = bytes_;
  const Graph again = read_onnx(path_).graph;
  EXPECT_EQ(signature_of(again).inputs[0].range->max, 9);
  EXPECT_EQ(again.dim_limits.at("n").max, 8);
  write(again);
  EXPECT_EQ(bytes_, first);
}

TEST_F(OnnxWriter, SharedBytesAreWrittenOnceAndHolesStayHoles) {
  constexpr int64_t kSize = 32 << 20;
  std::ofstream(put("m/w.bin", ""), std::ios::binary).seekp(kSize - 1).put(7);
  const auto weight = [&](std::string_view name) {
    return stored_in(tensor_proto(name, {kSize}, DType::kUint8), "w.bin");
  };
  const Graph graph =
      read(model_proto(graph_proto({node_proto("Odd", {"a", "b"}, {"y"})}, {weight("a"), weight("b")}))).graph;
  const std::filesystem::path data = write_onnx(graph, path_, {.max_inline_bytes = 0}).at(1);
  EXPECT_TRUE(read_file(data) == read_file(folder_.path() / "m/w.bin"));
  struct stat status{};
  ASSERT_EQ(stat(data.c_str(), &status), 0);
  EXPECT_LT(status.st_blocks * 512, kSize / 4);
}

}  // namespace
}  // namespace burnish::onnx
