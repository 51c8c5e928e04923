#pragma once

// What a worker and its parent say to each other. The first request is a RunnerSpec, answered by an Opened; every
// later one is a Call, answered by a Reply. Both sides are one build on one machine, so numbers travel as they lie in
// memory.
#include <string>
#include <vector>

#include "runners/worker.h"

namespace burnish::worker {

struct Opened {
  /// Empty on success, as in a Reply.
  std::string error;
  std::string runtime;
  std::string device;
  Signature signature;
  std::vector<Placement> placement;
};

/// The worker keeps one State, and makes it anew when `id` changes.
struct StatePlace {
  int64_t id = 0;
  int64_t capacity = 0;
  /// What to rewind to before the call.
  int64_t length = 0;
};

struct Call {
  std::vector<NamedTensor> inputs;
  std::vector<std::string> outputs;
  /// Asks for the times of this many runs, in place of the outputs of one.
  std::optional<int> timed_runs;
  bool profiled = false;
  /// Where there are any, these are timed in place of `inputs`.
  Steps steps;
  /// Asks for `State::advance`.
  std::optional<StatePlace> state;
};

struct Reply {
  std::string error;
  std::vector<Tensor> outputs;
  std::vector<double> seconds;
  Profile profile;
  std::vector<StreamTime> stream_times;
  int64_t state_length = 0;
};

/// For the four types of message.
template <class Message>
std::string encode(Message message);
template <class Message>
Message decode(std::string_view bytes);

}  // namespace burnish::worker
