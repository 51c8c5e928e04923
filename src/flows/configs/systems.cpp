#include <algorithm>
#include <cmath>

#include "base/environment.h"
#include "flows/configs/reader.h"
#include "measure/text_file.h"

namespace burnish::flows {
namespace {

constexpr std::string_view kSuffix = "ExecutionProvider";
// Each with the devices that it runs on, the usual one first.
constexpr std::pair<std::string_view, std::string_view> kProviders[] = {
    {"CPU", "cpu gpu npu"}, {"CUDA", "gpu"},     {"Tensorrt", "gpu"}, {"NvTensorRTRTX", "gpu"},
    {"ROCM", "gpu"},        {"MIGraphX", "gpu"}, {"Dml", "gpu npu"},  {"OpenVINO", "cpu gpu npu"},
    {"WebGpu", "gpu"},      {"Js", "gpu"},       {"QNN", "npu gpu"},  {"VitisAI", "npu"},
};

std::vector<std::string> devices_of(const std::string& provider) {
  return words_of(std::ranges::find(kProviders, provider, [](const auto& row) {
                    return text("{}{}", row.first, kSuffix);
                  })->second);
}

int64_t bytes_in(const Field& memory) {
  const std::string spelled = lower_case(memory.string("0"));
  const size_t unit =
      std::string_view("kmgt").find(spelled.size() > 2 && spelled.ends_with('b') ? spelled[spelled.size() - 2] : ' ');
  if (unit == std::string_view::npos) return memory.integer(0);
  return static_cast<int64_t>(std::min(
      Field(spelled.substr(0, spelled.size() - 2)).at(memory.path()).number() * std::pow(1000, unit + 1), 1e18));
}

void add_accelerators(const Field& given, const Field& old_providers, bool has_siblings, Reading& reading) {
  Section section(given.is_object() ? given : Field::object({{"device", given}}).at(given.path()));
  const Field named = section.take("device").at(given.is_object() ? given["device"].path() : given.path());
  std::string device = named.one_of(words_of("cpu gpu npu cpu_spr"), "");
  if (device == "cpu_spr") device = "cpu";
  std::vector<Field> providers = section.take("execution_providers").otherwise(old_providers).items();
  const int64_t memory = bytes_in(section.take("memory"));
  section.refuse_rest();
  if (providers.empty() && device == "npu") given.refuse("an npu needs its execution_providers");
  if (providers.empty()) providers.emplace_back(device == "gpu" ? "CUDAExecutionProvider" : "CPUExecutionProvider");
  for (const Field& each : providers) {
    // One may be given with the path of its library.
    Accelerator accelerator{device, provider_named(each.items().empty() ? each : each.items().front()), memory};
    const std::vector<std::string> devices = devices_of(accelerator.provider);
    if (std::ranges::count(devices, device) == 0) {
      if (has_siblings && old_providers.present()) continue;
      if (!device.empty())
        reading.warnings().push_back(
            named.remark("corrected to {}, which {} runs on", devices.front(), accelerator.provider));
      accelerator.device = devices.front();
    }
    std::vector<Accelerator>& all = reading.workflow.accelerators;
    if (std::ranges::count(all, accelerator.label(), &Accelerator::label) == 0) all.push_back(std::move(accelerator));
  }
}

void read_environment(Section& section, Reading& reading) {
  System& system = reading.workflow.system;
  system.python_folder = section.take("python_environment_path").string("");
  for (const auto& [name, value] : section.take("environment_variables").members())
    system.variables[name] = value.as_text();
  std::vector<std::string> folders = section.take("prepend_to_path").strings();
  if (!folders.empty()) {
    folders.push_back(system.variables.contains("PATH") ? system.variables["PATH"] : environment_variable("PATH"));
    system.variables["PATH"] = join(folders, ":");
  }
  for (const char* key : {"olive_managed_env", "requirements_file"})
    section.excuse(key, "Burnish installs nothing", reading.warnings());
}

Field system_named(const Field& systems, const Field& reference) {
  if (!reference.is_string()) return reference;
  std::vector<std::string> names;
  for (const auto& [name, system] : systems.members()) names.push_back(name);
  return systems[reference.one_of(names)];
}

// Returns its accelerators.
Field read_system(const Field& system, bool is_target, Reading& reading) {
  Section section(system, "config");
  const Field spelled = section.take("type");
  const std::string type =
      spelled.one_of(words_of("LocalSystem PythonEnvironment IsolatedORT Docker AzureML"), "LocalSystem");
  Field accelerators = section.take("accelerators");
  section.pass_over("hf_token");
  if (type == "Docker" || type == "AzureML") {
    const std::string finding =
        spelled.remark("Burnish has no {} system; run it there itself, or spread its trials with --ray", type);
    (is_target ? reading.workflow.obstacles : reading.warnings()).push_back(finding);
    return accelerators;
  }
  if (type != "LocalSystem") read_environment(section, reading);
  section.refuse_rest();
  return accelerators;
}

}  // namespace

std::string provider_named(const Field& name) {
  std::vector<std::string> names;
  for (const auto& [provider, devices] : kProviders) names.push_back(text("{}{}", provider, kSuffix));
  const auto is_short_for = [&](const std::string& full) {
    return equal_in_any_case(full, text("{}{}", name.string(), kSuffix));
  };
  const auto found = std::ranges::find_if(names, is_short_for);
  return found != names.end() ? *found : name.one_of(names);
}

void read_systems(const Field& systems, const Field& host, const Field& target, const Field& providers,
                  Reading& reading) {
  if (host.present() && host != target) read_system(system_named(systems, host), false, reading);
  const std::vector<Field> accelerators = read_system(system_named(systems, target), true, reading).items();
  for (const Field& each : accelerators) add_accelerators(each, providers, accelerators.size() > 1, reading);
  if (reading.workflow.accelerators.empty()) add_accelerators({}, providers, false, reading);
}

}  // namespace burnish::flows
