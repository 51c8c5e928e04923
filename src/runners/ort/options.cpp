#include <charconv>

#include "base/cpu.h"
#include "base/error.h"
#include "runners/ort/session.h"

namespace burnish::ort {
namespace {

bool is_on(const std::string& key, const std::string& value) {
  if (value == "1" || value == "true" || value == "True") return true;
  if (value == "0" || value == "false" || value == "False") return false;
  fail("the session option {} must be true or false, not '{}'", key, value);
}

int number(const std::string& key, const std::string& value) {
  int result = -1;
  const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), result);
  if (result < 0 || end != value.data() + value.size()) fail("the session option {} cannot be '{}'", key, value);
  return result;
}

ExecutionMode execution_mode(const std::string& value) {
  if (value == "sequential" || value == "ORT_SEQUENTIAL") return ORT_SEQUENTIAL;
  if (value == "parallel" || value == "ORT_PARALLEL") return ORT_PARALLEL;
  fail("the session option execution_mode must be ORT_SEQUENTIAL or ORT_PARALLEL, not '{}'", value);
}

void set_option(const Library& ort, OrtSessionOptions* session, const std::string& key, const std::string& value) {
  if (key == "enable_mem_pattern") {
    ort.check(is_on(key, value) ? ort->EnableMemPattern(session) : ort->DisableMemPattern(session));
  } else if (key == "execution_mode") {
    ort.check(ort->SetSessionExecutionMode(session, execution_mode(value)));
  } else if (key == "graph_optimization_level") {
    ort.check(ort->SetSessionGraphOptimizationLevel(session, static_cast<GraphOptimizationLevel>(number(key, value))));
  } else if (key == "inter_op_num_threads") {
    ort.check(ort->SetInterOpNumThreads(session, number(key, value)));
  } else {
    ort.check(ort->AddSessionConfigEntry(session, key.c_str(), value.c_str()));
  }
}

}  // namespace

Owned<OrtSessionOptions> session_options(const Library& ort, const OrtOptions& options) {
  if (options.threads < 0) fail("threads must be at least 1, got {}", options.threads);
  auto session = ort.make(ort->ReleaseSessionOptions, ort->CreateSessionOptions);
  ort.check(ort->SetIntraOpNumThreads(session.get(), options.threads == 0 ? available_cores() : options.threads));
  for (const auto& [key, value] : options.session_options) set_option(ort, session.get(), key, value);
  if (options.for_checking) {
    // It takes turns with another session. The graph is optimized as it will be for users.
    ort.check(ort->AddSessionConfigEntry(session.get(), "session.force_spinning_stop", "1"));
    ort.check(ort->DisableCpuMemArena(session.get()));
    ort.check(ort->DisableMemPattern(session.get()));
  }
  return session;
}

}  // namespace burnish::ort
