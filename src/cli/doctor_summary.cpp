#include "base/version.h"
#include "cli/summaries.h"
#include "cli/terminal_text.h"
#include "runners/providers.h"

namespace burnish {
namespace {

// The reason of a missing one would only repeat the list.
std::string state_of(const ProviderHealth& health, bool has_runtime) {
  if (health.problem.empty()) return "works";
  const KnownProvider* known = find_known_provider(health.provider);
  if (health.listed || known == nullptr) return text("FAILS: {}", health.problem);
  return text("{}: {}", has_runtime ? "not in this build" : "missing", known->advice);
}

std::string state_of(const GpuHealth& health) {
  if (!health.problem.empty()) return health.problem;
  const std::string found = health.arch.empty() ? health.name : text("{}, {}", health.name, health.arch);
  return health.compiler_problem.empty()
             ? found
             : text("{}; it runs only compiled files, as {}", found, health.compiler_problem);
}

}  // namespace

std::string summary(const Diagnosis& diagnosis) {
  const Environment& machine = diagnosis.environment;
  const bool has_runtime = diagnosis.problem.empty();
  std::vector<Row> facts = {
      {"Burnish", std::string(version())},
      {"machine", text("{}, {} cores, {}, {}", machine.cpu, machine.cores, machine.isa, machine.platform)},
      {"ONNX Runtime", has_runtime ? machine.onnxruntime_version : diagnosis.problem}};
  if (!diagnosis.library.empty()) facts.push_back({"library", diagnosis.library});
  if (!diagnosis.packages.empty()) facts.push_back({"package", join(diagnosis.packages)});
  std::vector<Row> providers = {{"target", "provider", "state"}};
  for (const ProviderHealth& health : diagnosis.providers) {
    providers.push_back({health.target.empty() ? "-" : health.target, health.provider, state_of(health, has_runtime)});
  }
  std::vector<Row> devices = {{"engine device", "state"}, {"cpu", "works"}};
  for (const GpuHealth& health : diagnosis.gpus) devices.push_back({health.device, state_of(health)});
  const std::vector<std::string> working = diagnosis.working_targets();
  return text("{}\n{}\n{}\n", table(facts, "<<"), table(devices, "<<"), table(providers, "<<<")) +
         line("ONNX files can be verified here for: {}.", working.empty() ? "no target" : join(working)) +
         line("Those for other targets are still written, and marked unverified. The engine needs no ONNX Runtime.");
}

}  // namespace burnish
