#include "runtime/artifact.h"

#include <gtest/gtest.h>

#include <cstring>
#include <limits>
#include <numeric>

#include "base/atomic_file.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/mapped_file.h"
#include "base/temporary_folder.h"
#include "ir/builder.h"
#include "ir/evaluator.h"
#include "runtime/artifact_layout.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace burnish {
namespace {

Tensor counting(const Extents& shape) {
  std::vector<float> values(shape.count());
  std::iota(values.begin(), values.end(), 1.0F);
  return Tensor::of(shape, values);
}

// Two parts that share a packed matrix, with a subgraph, a cache, an unknown operator and a 4-bit weight.
Model varied_model() {
  const ConstantPtr matrix = Constant::unpacked(Constant::packed(Constant::of(counting({70, 30})), 16), 70);
  const Dim past = Dim::symbol("past");
  Model model{.metadata = {{"task", "démo"}}};

  Builder first;
  const ValueId x = first.input("x", {DType::kFloat32, Shape{Dim::symbol("rows"), 30}});
  const ValueId choice = first.input("choice", {DType::kBool, Shape{}});
  const ValueId y = first.op("Linear", {x, first.constant(matrix, "matrix")});
  const auto branch = [&](const char* name, const char* op) {
    return first.block(name, {}, [&](const Values&) { return Values{first.op(op, {y})}; });
  };
  std::vector<Block> branches = {branch("then_branch", "Relu"), branch("else_branch", "Tanh")};
  const ValueId chosen = first.node(*find_operator("If"), {choice}, {}, branches)[0];
  first.output("sum", first.op("Add", {chosen, y}));
  first.limit_dim("rows", {9, "the table"});
  model.parts.push_back({"encoder", first.finish()});

  Builder second;
  const ValueId cache =
      second.input("past", {DType::kInt64, Shape{past * 2 + 1}}, IntegerRange{0, 5, "the vocabulary"});
  const Tensor nibbles = Tensor::allocate(DType::kUint4, {3, 67});
  std::memset(nibbles.data, 0x5A, nibbles.size_bytes());
  const Attributes attributes = {{"limit", -std::numeric_limits<float>::infinity()},
                                 {"names", std::vector<std::string>{"a", "b"}},
                                 {"steps", std::vector<float>{0.1F, 1e-12F}},
                                 {"none", Integers{}}};
  const Values inputs = {cache, ValueId::kNone, second.constant(matrix), second.constant(Constant::of(nibbles))};
  const Types outputs = {{}, {DType::kInt64, Shape{Dim::unknown()}}};
  second.output("present", second.foreign("acme", "Step", inputs, attributes, outputs)[1]);
  model.parts.push_back({"decoder", second.finish(), {{"past", "present"}}});
  return model;
}

class ArtifactFile : public ::testing::Test {
 protected:
  void SetUp() override { write_artifact(model, path); }

  void expect_refused(const std::string& bytes, const std::string& cause) {
    write_file(path, bytes);
    EXPECT_ERROR(read_artifact(path), cause);
  }

  // The file with an edit to its manifest, and the checksum mended.
  std::string with_manifest_edit(const std::string& before, const std::string& after) {
    artifact_layout::Trailer trailer;
    std::string bytes = read_file(path);
    std::memcpy(&trailer, bytes.data() + bytes.size() - sizeof(trailer), sizeof(trailer));
    std::string manifest = bytes.substr(trailer.manifest_offset, trailer.manifest_size);
    manifest.replace(manifest.find(before), before.size(), after);
    trailer.manifest_size = std::ssize(manifest);
    trailer.manifest_checksum = hash_text(manifest);
    return bytes.substr(0, trailer.manifest_offset) + manifest +
           std::string(reinterpret_cast<char*>(&trailer), sizeof(trailer));
  }

  TemporaryFolder folder;
  std::filesystem::path path = folder.path() / "模型 é.burnish";
  Model model = varied_model();
};

TEST_F(ArtifactFile, HoldsEverything) {
  const Model read = read_artifact(path).model;
  EXPECT_EQ(read.metadata, model.metadata);
  EXPECT_EQ(read.part("decoder").caches, model.part("decoder").caches);

  const Graph& encoder = read.part("encoder").graph;
  EXPECT_EQ(encoder.dim_limits.at("rows").max, 9);
  for (uint8_t choice : {0, 1}) {
    const std::vector inputs = {counting({2, 30}), Tensor::borrow({DType::kBool, {}, &choice})};
    EXPECT_TRUE(matches(evaluate(encoder, inputs), evaluate(model.parts[0].graph, inputs)));
  }

  const Graph& decoder = read.part("decoder").graph;
  const Node& step = decoder.body.nodes.at(0);
  const auto listing = [](const Graph& graph) {
    std::string lines = to_string(graph);
    return lines.erase(lines.find('?'), 5);  // A size that is not known has another symbol in each graph.
  };
  EXPECT_EQ(listing(decoder), listing(model.parts[1].graph));
  EXPECT_EQ(step.domain, "acme");
  EXPECT_EQ(step.attributes, model.parts[1].graph.body.nodes[0].attributes);
  EXPECT_EQ(decoder[decoder.body.inputs[0]].range->meaning, "the vocabulary");
  EXPECT_EQ(decoder.constant(step.inputs[3])->materialize().bytes()[100], std::byte{0x5A});
  EXPECT_EQ(decoder.constant(step.inputs[2]), encoder.constant(encoder.body.nodes[0].inputs[1]));
  check_artifact_weights(path);
}

TEST_F(ArtifactFile, PanelsOfTheSameWidthAreNotCopied) {
  const Artifact artifact = read_artifact(path);
  const Graph& encoder = artifact.model.parts[0].graph;
  const Tensor panels = Constant::packed(encoder.constant(encoder.body.nodes[0].inputs[1]), 16)->materialize();
  EXPECT_EQ(panels.bytes(), artifact.file->bytes().data() + artifact_layout::kWeightAlignment);
}

TEST_F(ArtifactFile, DamageIsNamed) {
  const std::string good = read_file(path);
  expect_refused("", "is not a Burnish model file");
  expect_refused("version https://git-lfs.github.com/spec/v1", "is not a Burnish model file");
  for (size_t size = 16; size < good.size(); size += 397) expect_refused(good.substr(0, size), "truncated");
  std::string bytes = good;
  bytes[8] = 2;
  expect_refused(bytes, "has format version 2");
  bytes = good;
  bytes[good.size() - 100] ^= 1;
  expect_refused(bytes, "its graph does not match its checksum");
  bytes = good;
  bytes[100] ^= 1;
  write_file(path, bytes);
  EXPECT_ERROR(check_artifact_weights(path), "the weight 'matrix'");
}

TEST_F(ArtifactFile, AManifestThatLiesIsRefused) {
  const std::vector<std::array<std::string, 3>> edits = {
      {"\"Relu\"", "\"Warp\"", "does not know the operator 'Warp'"},
      {"\"offset\":64", "\"offset\":9000000000", "truncated or damaged"},
      {"\"panel_width\":16", "\"panel_width\":0", "cannot be in panels"},
      {"[70,30]", "[70,31]", "disagree on the input width"},
      {"\"inputs\":[0,", "\"inputs\":[99,", "value 99 is not defined"},
      {"\"weight\":0", "\"weight\":7", "there is no weight 7"},
      {"\"outputs\":1", "\"outputs\":2", "at most 1 outputs, got 2"},
      {"\"parts\"", "\"party\"", "is damaged"}};
  for (const auto& [before, after, cause] : edits) {
    write_artifact(model, path);
    expect_refused(with_manifest_edit(before, after), cause);
  }
}

}  // namespace
}  // namespace burnish
