// The parent's side of a worker.
#include "runners/worker.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>

#include "base/error.h"
#include "base/process.h"
#include "runners/worker_protocol.h"

namespace burnish {
namespace {

using worker::Call;
using worker::Reply;

class WorkerProcess : public Worker {
 public:
  WorkerProcess(const RunnerSpec& spec, const WorkerOptions& options)
      : process_(options.executable, {"worker"}, options.max_memory), timeout_(options.timeout) {
    blaming_the_worker([&] { process_.post(worker::encode(spec), timeout_); });
    if (!options.opens_in_background) opened();
  }

  std::string runtime() const override { return opened().runtime; }
  std::string device() const override { return opened().device; }
  const Signature& signature() const override { return opened().signature; }
  std::vector<Placement> placement() const override { return opened().placement; }

  std::vector<double> time(std::span<const NamedTensor> inputs, std::span<const std::string> outputs,
                           int repeats) const override {
    return ask(Call{{inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}, repeats}).seconds;
  }

  std::vector<StreamTime> time_stream(const Steps& steps, int repeats) const override {
    return ask(Call{.timed_runs = repeats, .steps = steps}).stream_times;
  }

  std::unique_ptr<State> new_state(const StateOptions& options) const override {
    return std::make_unique<RemoteState>(*this, worker::StatePlace{++states_, options.capacity}, options.profile);
  }

 private:
  class RemoteState : public State {
   public:
    RemoteState(const WorkerProcess& worker, const worker::StatePlace& place, Profile* profile)
        : worker_(worker), place_(place), profile_(profile) {}

    TensorView advance(std::span<const NamedTensor> inputs) override {
      const Reply reply = worker_.run_call({.inputs = {inputs.begin(), inputs.end()}, .state = place_}, profile_);
      place_.length = reply.state_length;
      return last_ = reply.outputs.front();
    }
    int64_t length() const override { return place_.length; }
    void rewind(int64_t length) override { place_.length = std::clamp<int64_t>(length, 0, place_.length); }

   private:
    const WorkerProcess& worker_;
    worker::StatePlace place_;
    Profile* profile_;
    Tensor last_;
  };

  std::vector<Tensor> compute(std::span<const NamedTensor> inputs, std::span<const size_t> outputs,
                              const RunOptions& options) const override {
    Call call{.inputs = {inputs.begin(), inputs.end()}};
    for (const size_t position : outputs) call.outputs.push_back(signature().outputs[position].name);
    return run_call(std::move(call), options.profile).outputs;
  }

  Reply run_call(Call call, Profile* profile) const {
    call.profiled = profile != nullptr;
    auto reply = ask(std::move(call));
    for (const auto& [op, entry] : reply.profile.operators) {
      Profile::Entry& total = profile->operators[op];
      total.calls += entry.calls;
      total.seconds += entry.seconds;
    }
    return reply;
  }

  const worker::Opened& opened() const {
    const std::scoped_lock lock(mutex_);
    if (!opened_)
      blaming_the_worker([&] { opened_ = worker::decode<worker::Opened>(process_.await_answer(timeout_)); });
    if (!opened_->error.empty()) throw Error(opened_->error);
    return *opened_;
  }

  Reply ask(Call call) const {
    opened();
    const std::string request = worker::encode(std::move(call));
    std::string answer;
    {
      const std::scoped_lock lock(mutex_);
      blaming_the_worker([&] { answer = process_.exchange(request, timeout_); });
    }
    auto reply = worker::decode<Reply>(answer);
    if (!reply.error.empty()) throw Error(reply.error);
    return reply;
  }

  static void blaming_the_worker(FunctionRef<void()> work) {
    try {
      work();
    } catch (const Timeout& error) {
      throw Timeout(text("the worker process {}", error.what()));
    } catch (const Error& error) {
      fail("the worker process {}", error.what());
    }
  }

  mutable std::mutex mutex_;
  mutable std::atomic<int64_t> states_ = 0;
  mutable ChildProcess process_;
  ChildProcess::Seconds timeout_;
  mutable std::optional<worker::Opened> opened_;
};

}  // namespace

std::unique_ptr<Worker> start_worker(const RunnerSpec& spec, const WorkerOptions& options) {
  return std::make_unique<WorkerProcess>(spec, options);
}

}  // namespace burnish
