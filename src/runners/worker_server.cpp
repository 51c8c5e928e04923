// The worker's own side.
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "base/process.h"
#include "formats/onnx/reader.h"
#include "runners/emulator.h"
#include "runners/stopwatch.h"
#include "runners/worker_protocol.h"

namespace burnish {
namespace {

using worker::Call;
using worker::Opened;
using worker::Reply;

class KeptState {
 public:
  Reply advance(const Runner& runner, const Call& call) {
    const worker::StatePlace& place = *call.state;
    if (place.id < id_) fail("a worker keeps only its newest state");
    if (place.id > id_) state_ = runner.new_state({place.capacity, call.profiled ? &profile_ : nullptr});
    id_ = place.id;
    state_->rewind(place.length);
    const Tensor last = Tensor::copy_of(state_->advance(call.inputs));
    return {.outputs = {last}, .profile = std::exchange(profile_, {}), .state_length = state_->length()};
  }

 private:
  int64_t id_ = 0;
  Profile profile_;
  std::unique_ptr<State> state_;
};

Reply answer(const Runner& runner, KeptState& state, const Call& call) {
  if (call.state) return state.advance(runner, call);
  Reply reply;
  if (!call.timed_runs) {
    reply.outputs = runner.run(call.inputs, call.outputs, {.profile = call.profiled ? &reply.profile : nullptr});
  } else if (call.steps.empty()) {
    reply.seconds = time_calls(runner, call.inputs, call.outputs, *call.timed_runs);
  } else {
    reply.stream_times = time_stream(runner, call.steps, *call.timed_runs);
  }
  return reply;
}

// The encoded result of `work`, or an Answer that holds its failure.
template <class Answer, class Work>
std::string attempt(const Work& work) {
  try {
    return worker::encode<Answer>(work());
  } catch (const std::bad_alloc&) {
    return worker::encode(Answer{.error = "the worker process ran out of memory"});
  } catch (const std::exception& error) {
    return worker::encode(Answer{.error = error.what()});
  }
}

void serve(const ParentProcess& parent) {
  std::unique_ptr<Runner> runner;
  KeptState state;
  while (const auto request = parent.receive()) {
    const auto open = [&] {
      runner = open_runner(worker::decode<RunnerSpec>(*request));
      return Opened{"", runner->runtime(), runner->device(), runner->signature(), runner->placement()};
    };
    const auto call = [&] { return answer(*runner, state, worker::decode<Call>(*request)); };
    parent.send(runner ? attempt<Reply>(call) : attempt<Opened>(open));
  }
}

}  // namespace

std::unique_ptr<Runner> open_runner(const RunnerSpec& spec) {
  if (spec.file.extension() == ".burnish") return open_engine(spec.file, spec.engine);
  if (spec.emulate) return open_emulator(read_onnx(spec.file).graph, spec.engine);
  return open_onnxruntime(spec.file, spec.ort);
}

int serve_as_worker() {
  try {
    serve(ParentProcess());
    return 0;
  } catch (const std::exception& error) {
    std::fputs(text("error: {}\n", error.what()).c_str(), stderr);
    return 2;
  }
}

}  // namespace burnish
