#include "workflow/candidates/checking.h"

#include <array>

#include "runners/reference_runner.h"
#include "support/errors.h"
#include "support/graphs.h"

namespace burnish {
namespace {

using Tamper = std::function<void(std::vector<Tensor>&)>;

class TamperedRunner : public Runner {
 public:
  TamperedRunner(const Graph& graph, Tamper tamper) : inner_(open_reference(graph)), tamper_(std::move(tamper)) {}

  std::string runtime() const override { return "tampered"; }
  std::string device() const override { return "cpu"; }
  const Signature& signature() const override { return inner_->signature(); }

 private:
  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& /*options*/) const override {
    std::vector<std::string> names;
    for (const size_t position : outputs) names.push_back(signature().outputs[position].name);
    std::vector<Tensor> results = inner_->run(inputs, names);
    tamper_(results);
    return results;
  }

  std::unique_ptr<Runner> inner_;
  Tamper tamper_;
};

void right(std::vector<Tensor>& /*results*/) {}
void wrong(std::vector<Tensor>& results) { results[0].elements<float>()[0] += 1; }

class CheckingTest : public testing::Test {
 protected:
  CheckingTest() {
    Builder b;
    const ValueId x = b.input("x", floats({2, 3}));
    b.output("token_embeddings", b.op("Add", {x, x}));
    b.output("sentence_embedding", b.op("Mul", {x, x}));
    subject_.model.parts.push_back({.graph = b.finish()});
    subject_.outputs = output_roles(subject_.graph(), "feature-extraction", false);
  }

  std::string statuses(const std::array<Tamper, 3>& tampers) {
    for (size_t i = 0; i < tampers.size(); ++i) {
      entrants_[i].runner = std::make_shared<TamperedRunner>(subject_.graph(), tampers[i]);
    }
    const std::vector<Case> cases = {{{{"x", random_tensor({2, 3}, 1)}}}, {{{"x", random_tensor({2, 3}, 2)}}, true}};
    Progress progress(true);
    check_entrants(subject_, cases, entrants_, open_reference, report_, progress);
    return text("{} {} {}", entrants_[0].candidate.status, entrants_[1].candidate.status,
                entrants_[2].candidate.status);
  }

  Subject subject_;
  std::array<Entrant, 3> entrants_ = {Entrant(Form::kPlainOnnx), Entrant(Form::kFusedOnnx), Entrant(Form::kEngine)};
  Report report_;
};

TEST_F(CheckingTest, AsksForAllOutputsAndForTheCountedOnesAlone) {
  const auto wrong_when_given = [](size_t count) {
    return [count](std::vector<Tensor>& results) { (results.size() == count ? wrong : right)(results); };
  };
  EXPECT_EQ(statuses({right, wrong_when_given(1), wrong_when_given(2)}), "ok rejected rejected");
  EXPECT_TRUE(entrants_[1].candidate.reason.contains("'sentence_embedding' is"));
  EXPECT_TRUE(entrants_[2].candidate.reason.contains("'token_embeddings' is"));
}

TEST_F(CheckingTest, ACandidateThatSharesTheBaselinesMistakeFallsWithIt) {
  const auto wrong_at_first = [calls = 0](std::vector<Tensor>& results) mutable {
    if (results.size() == 2 && ++calls <= 2) wrong(results);
  };
  EXPECT_EQ(statuses({wrong, wrong_at_first, right}), "rejected rejected ok");
  EXPECT_EQ(report_.check.values_from, "the unfused engine");
  EXPECT_TRUE(report_.notes[0].contains("reference evaluator overruled ONNX Runtime"));
}

TEST_F(CheckingTest, GoesOnWhenTheBaselineFailsHalfway) {
  int calls = 0;
  const auto crash_later = [&](std::vector<Tensor>&) {
    if (++calls == 2) fail("it crashed");
  };
  EXPECT_EQ(statuses({crash_later, right, right}), "failed ok ok");
  EXPECT_EQ(report_.check.samples, 2);
}

TEST_F(CheckingTest, ALosslessCandidateMustStillMeetMaxLoss) {
  set_budgets(subject_.outputs, std::vector<LossLimit>{{"sentence_embedding", 1e-12}, {"", 1}});
  const auto slightly_off = [](std::vector<Tensor>& results) {
    for (float& value : results.back().elements<float>()) value *= 1.00002F;
  };
  EXPECT_EQ(statuses({right, slightly_off, right}), "ok rejected ok");
  EXPECT_NEAR(*entrants_[1].candidate.loss, 2e-10, 1e-11);
  EXPECT_ERROR(set_budgets(subject_.outputs, std::vector<LossLimit>{{"token_embeddings", 1}}), "whose loss counts");
}

}  // namespace
}  // namespace burnish
