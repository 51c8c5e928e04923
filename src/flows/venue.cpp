#include "flows/venue.h"

#include <thread>

#include "base/identity.h"
#include "base/interrupt.h"
#include "base/machine.h"
#include "measure/text_file.h"
#include "runners/providers.h"
#include "targets/violations.h"
#include "workflow/devices/device_trial.h"
#include "workflow/job/launcher.h"
#include "workflow/sources/stored_precision.h"

namespace burnish::flows {
namespace {

namespace fs = std::filesystem;

void apply_settings(const Field& settings, bool on_its_provider, OrtOptions& options) {
  const Field session = settings["session_options"];
  options.threads = static_cast<int>(session["intra_op_num_threads"].integer(options.threads));
  if (session["execution_mode"].present())
    options.session_options["execution_mode"] = session["execution_mode"].integer() == 0 ? "sequential" : "parallel";
  for (const char* key : {"graph_optimization_level", "inter_op_num_threads"}) {
    if (session[key].present()) options.session_options[key] = text("{}", session[key].integer());
  }
  for (const auto& [key, value] : session["extra_session_config"].members())
    options.session_options[key] = value.as_text();
  const std::vector<Field> of_providers = settings["provider_options"].items();
  if (!on_its_provider || options.providers.empty() || of_providers.empty()) return;
  for (const auto& [key, value] : of_providers.front().members()) {
    // A replayed graph needs inputs that never move, and those of a check do.
    if (key != "enable_cuda_graph")
      options.providers.front().options[key] = value.is_flag() ? text("{:d}", value.flag()) : value.as_text();
  }
}

}  // namespace

std::string Accelerator::label() const {
  return text("{}-{}", device, lower_case(provider.substr(0, provider.rfind("ExecutionProvider"))));
}

Target target_of(const Accelerator& accelerator) {
  if (const KnownProvider* known = find_known_provider(accelerator.provider)) return find_target(known->name);
  Target portable = find_target("cpu");
  portable.only_fusions.emplace();
  return portable;
}

Venue::Venue(Host& host, Accelerator accelerator, const Limits& limits)
    : host_(host),
      accelerator_(std::move(accelerator)),
      limits_(limits),
      device_{target_of(accelerator_), {accelerator_.provider}} {
  const Launcher launcher(host, {}, device_);
  has_runtime_ = !launcher.onnxruntime_version().empty();
  if (has_runtime_) library_ = host.onnxruntime_library();
  if (target().name == "openvino") device_.provider = spell_provider({"openvino:" + accelerator_.device}, library_);
  if (!has_runtime_) {
    device_.absence = launcher.onnxruntime_problem();
  } else if (accelerator_.provider != kCpuProvider) {
    device_.absence = try_device(host, device_, limits.timeout_seconds);
  }
  identity_ =
      text("{} {} {}", accelerator_.label(), launcher.onnxruntime_version(), absence().empty() ? "present" : "absent");
}

bool Venue::needs_emulator(const Graph& graph) const {
  if (!has_runtime_ || !violations(graph, find_target("cpu")).empty()) return true;
  const std::string precision = precision_of(graph);
  return precision == "bf16" || (precision == "fp16" && !target().is_cpu());
}

std::string Venue::place_of(const Graph& graph) const {
  if (absence().empty() && accelerator_.provider != kCpuProvider) return accelerator_.provider;
  return needs_emulator(graph) && !absence().empty() ? "the emulator" : std::string(kCpuProvider);
}

std::unique_ptr<Worker> Venue::start(const RunnerSpec& spec, bool in_background) const {
  return start_worker(spec, {host_.worker_executable(), std::chrono::duration<double>(limits_.timeout_seconds),
                             limits_.max_memory > 0 ? limits_.max_memory : available_memory(), in_background});
}

std::unique_ptr<Worker> Venue::open_onnx(const fs::path& file, const Graph& graph, Purpose purpose,
                                         const Field& settings) const {
  RunnerSpec spec{
      .file = file,
      .engine = {.threads = limits_.threads},
      .ort = {.library = library_, .threads = limits_.threads, .for_checking = purpose != Purpose::kServing}};
  const bool on_its_provider = absence().empty() && purpose != Purpose::kRightValues;
  if (on_its_provider && accelerator_.provider != kCpuProvider) {
    spec.ort.for_checking = false;
    spec.ort = on_device(spec.ort, device_, precision_of(graph));
  }
  spec.emulate = !on_its_provider && needs_emulator(graph);
  apply_settings(settings, on_its_provider, spec.ort);
  return start(spec, purpose == Purpose::kRightValues);
}

std::unique_ptr<Worker> Venue::open_engine_file(const fs::path& file, const std::string& part) const {
  return start({.file = file, .engine = {.threads = limits_.threads, .part = part}});
}

std::unique_ptr<FileLock> turn_to_time() {
  for (;;) {
    if (auto lock = FileLock::try_to_take(user_lock_path("timing"))) return lock;
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    check_interrupt();
  }
}

}  // namespace burnish::flows
