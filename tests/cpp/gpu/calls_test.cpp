// What happens around the kernels: replays, faults, the host's share, caches and tuning.
#include <thread>

#include "base/temporary_folder.h"
#include "compiler/graph_generator.h"
#include "gpu/specimens.h"
#include "measure/tuner.h"
#include "runtime/passed_caches.h"

namespace burnish {
namespace {

using Calls = GpuTest;

void refill(OnDevice& model, int64_t batch, int64_t length) {
  RandomGraph random;
  random.ids({batch + length}, 2);  // So that no two shapes start alike.
  model.inputs[0].tensor = random.ids({batch, length}, 100);
  model.inputs[1].tensor = Tensor::of({batch, length}, std::vector<int64_t>(batch * length, 1));
  model.inputs[2].tensor = random.ids({batch, length}, 2);
}

TEST_F(Calls, OfChangingShapesReplayTheirOwnLaunchesOnNewData) {
  Specimen s;
  add_bert(s);
  OnDevice model(s, *device);
  const std::vector<NamedTensor> first = model.inputs;
  const std::vector<Tensor> kept = model.engine().run(first);
  const Tensor copy = Tensor::copy_of(kept[0]);
  for (const auto& [batch, length] : {std::pair(2, 21), {1, 3}, {9, 40}, {1, 3}, {0, 5}, {9, 40}}) {
    refill(model, batch, length);
    model.expect_right();
  }
  EXPECT_TRUE(matches(kept[0], copy));
  EXPECT_TRUE(matches(model.engine().run(first), kept));
}

TEST_F(Calls, ThatOverlapShareTheWeights) {
  Specimen s;
  add_bert(s);
  OnDevice model(s, *device);
  std::vector<std::jthread> threads;
  std::vector<std::vector<NamedTensor>> calls;
  std::vector<std::vector<Tensor>> expected;
  for (int thread = 0; thread < 4; ++thread) {
    refill(model, 1 + thread, 10 + thread);
    expected.push_back(model.engine().run(calls.emplace_back(model.inputs)));
  }
  threads.reserve(calls.size());
  for (size_t thread = 0; thread < calls.size(); ++thread) {
    threads.emplace_back([&, thread] {
      for (size_t turn = thread; turn < thread + 12; ++turn)
        EXPECT_TRUE(matches(model.engine().run(calls[turn % 4]), expected[turn % 4]));
    });
  }
  threads.clear();
}

TEST_F(Calls, WithAnIndexOutOfRangeFailAndLeaveNoTrace) {
  Specimen s;
  add_bert(s);
  OnDevice model(s, *device);
  for (int call = 0; call < 2; ++call) {
    model.inputs[0].tensor.elements<int64_t>()[5] = 100;
    EXPECT_ERROR(model.engine().run(model.inputs), "the index 100 is out of range for an axis of size 100");
    model.inputs[0].tensor.elements<int64_t>()[5] = -100;
    model.expect_right();
  }
}

TEST_F(Calls, LeaveToTheCpuWhatHasNoKernelAndSaySo) {
  Specimen s;
  const ValueId x = s.op("Relu", {s.values({6, 9})});
  const ValueId found = s.cast(s.op("NonZero", {x}), DType::kFloat32);
  const ValueId start = s.given(Tensor::of<int64_t>({1}, {2}));
  s.gives({s.op("Sqrt", {found}), s.op("Slice", {x, start, s.integers({5})})});
  OnDevice model(s, *device);
  EXPECT_TRUE(model.engine().warning().ends_with("they run on the CPU, which is slow: NonZero"));
  model.expect_right();
  model.inputs[0].tensor = random_tensor({6, 9}, 3);
  model.inputs[1].tensor = Tensor::of<int64_t>({1}, {0});
  model.expect_right();
}

TEST_F(Calls, OfRandomGraphsGiveTheReferencesResults) {
  // Most have a kernel of their own to compile.
  const uint32_t count = environment_variable("BURNISH_TEST_SLOW").empty() ? 4 : 40;
  for (uint32_t seed = 0; seed < count; ++seed) {
    const Graph graph = generate_graph(seed);
    const auto engine = open_gpu_engine(graph, *device, "device", {});
    for (const CallSizes& sizes : kCallSizes) {
      const std::vector<Tensor> inputs = generate_inputs(sizes);
      std::vector<NamedTensor> named(inputs.size());
      for (size_t i = 0; i < inputs.size(); ++i) named[i] = {graph[graph.body.inputs[i]].name, inputs[i]};
      std::vector<Tensor> expected;
      if (fails_with([&] { expected = evaluate(graph, inputs); }, "")) continue;
      const std::vector<Tensor> results = engine->run(named);
      for (size_t i = 0; i < expected.size(); ++i) {
        EXPECT_TRUE(close_where_finite(results[i], expected[i])) << "seed " << seed << ", output " << i;
      }
    }
  }
}

TEST_F(Calls, OfADecoderKeepItsCachesOnTheDevice) {
  Specimen s;
  const ValueId x = s.input("x", {DType::kFloat32, Shape{kBatch, kLength, 16}});
  const TensorType cache{DType::kFloat32, Shape{kBatch, 2, Dim::symbol("past"), 8}};
  const Values attended = s.node(*find_operator("DecoderAttention"),
                                 {s.dense(x, 16), s.dense(x, 16), s.dense(x, 16),
                                  s.input("past_key_values.0.key", cache), s.input("past_key_values.0.value", cache)},
                                 {{"heads", 2}});
  s.output("logits", attended[0]);
  s.output("present.0.key", attended[1]);
  s.output("present.0.value", attended[2]);
  const OnDevice model(s, *device);
  const std::unique_ptr<State> state = model.engine().new_state({});
  const std::unique_ptr<State> through_host = passed_caches(model.engine(), {});
  for (uint32_t step = 0; step < 5; ++step) {
    const std::array<NamedTensor, 1> inputs = {{{"x", random_tensor({2, step == 0 ? 5 : 1, 16}, step)}}};
    for (State* each : {state.get(), through_host.get()}) each->rewind(step == 3 ? 4 : each->length());
    EXPECT_TRUE(matches(state->advance(inputs), through_host->advance(inputs))) << "at step " << step;
  }
  EXPECT_EQ(state->length(), 6);
}

TEST_F(Calls, AreTunedOnceForADeviceAndKeepTheirAnswers) {
  const TemporaryFolder cache;
  const EnvironmentScope scope({{"BURNISH_CACHE", cache.path().string()}});
  const auto open = [&](int64_t depth) {
    Specimen s;
    add_product(s, 40, depth, 36);
    return OnDevice(s, *device);
  };
  const OnDevice model = open(72);
  const TuningResult result = tune(model.engine(), model.inputs, {}, [](double) {});
  ASSERT_EQ(result.uses, 1);
  EXPECT_GE(result.trials.begin()->second.size(), 2);
  EXPECT_TRUE(
      result.trials.begin()->first.starts_with("Product(gelu(x) + r) 64x36x72x1 float32 on " + device->facts().name));
  model.expect_right();
  EXPECT_TRUE(open(72).engine().tuning().winners().empty());
  model.engine().tuning().keep();
  EXPECT_EQ(open(72).engine().tuning().winners(), model.engine().tuning().winners());
  // What is known of another device, or names a variant that is gone, is passed over.
  EXPECT_TRUE(Tuning("another", model.engine().tuning().winners()).winners().empty());
  model.engine().tuning().set_winner(result.trials.begin()->first, "gone");
  model.expect_right();
}

}  // namespace
}  // namespace burnish
