#include "cli/flags.h"

#include <algorithm>

namespace burnish::flags {
namespace {

constexpr int64_t kLargestSize = 1 << 20;
constexpr double kLongestTimeout = 1e6;

}  // namespace

std::string guarded(const std::string& word) {
  return word.ends_with(']') || word.ends_with('}') || word.ends_with(kGuard) ? word + kGuard : word;
}

int64_t parse_size(std::string_view digits) {
  return parse_number<int64_t>(digits, 1, kLargestSize, text("a positive whole number of at most {}", kLargestSize));
}

std::pair<std::string, std::string> parse_setting(const std::string& setting) {
  const size_t separator = setting.rfind('=');
  if (separator == std::string::npos || separator == 0) fail("expected NAME=N, got '{}'", setting);
  return {setting.substr(0, separator), setting.substr(separator + 1)};
}

CLI::Option* add(CLI::App& app, const std::string& flag, const std::string& value, const std::string& help,
                 const Take& take) {
  const auto take_all = [=](const CLI::results_t& values) {
    for (std::string each : values) {
      if (each.ends_with(kGuard)) each.pop_back();
      with_context(flag.substr(flag.rfind(',') + 1), [&] { take(each); });
    }
    return true;
  };
  return app.add_option(flag, take_all, help)->type_name(value)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

Take append(std::vector<std::string>& target) {
  return [&target](const std::string& value) { target.push_back(value); };
}

Take one_of(const std::vector<std::string>& choices, const Take& take) {
  return [=](const std::string& value) {
    if (std::ranges::count(choices, value) == 0) fail("expected one of {}, got '{}'", join(choices), value);
    take(value);
  };
}

Take sizes(DimSizes& target) {
  return [&target](const std::string& setting) {
    const auto [name, size] = parse_setting(setting);
    target[name] = parse_size(size);
  };
}

Take seconds(double& target) {
  return [&target](const std::string& value) {
    target = parse_number(value, 1e-3, kLongestTimeout, "seconds, from 0.001 to 1000000");
  };
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Command command,
                      Request& request) {
  CLI::App& subcommand = *app.add_subcommand(name, help);
  subcommand.callback([&request, command] { request.command = command; });
  subcommand.add_flag_callback("--json", [&request] { request.json = true; }, "Print one JSON document");
  return subcommand;
}

CLI::Option* add_model(CLI::App& app, const std::string& help, std::string& model) {
  return add(app, "MODEL", "", help, assign(model))->required()->multi_option_policy(CLI::MultiOptionPolicy::Throw);
}

void add_threads_flag(CLI::App& app, int& threads) {
  add(app, "--threads", "N", "Threads to run the model on (default: all cores)", [&](const std::string& value) {
    threads = parse_number<int>(value, 1, kMostThreads, text("a number from 1 to {}", kMostThreads));
  });
}

void add_worker_limits(CLI::App& app, double& timeout_seconds, int64_t& max_memory) {
  add(app, "--timeout", "S", "Seconds that loading a result, or one call, may take (default: 600)",
      seconds(timeout_seconds));
  add(app, "--max-memory", "GB", "The memory that one running result may take (default: what is free)",
      [&](const std::string& value) {
        max_memory = static_cast<int64_t>(1e9 * parse_number(value, 1e-3, 1e6, "gigabytes, from 0.001 to 1000000"));
      });
}

void add_build_flags(CLI::App& app, BuildOptions& options) {
  add_model_flags(app, options);
  add(app, "--shape", "NAME=N", "Fix a dimension; may repeat", sizes(options.shape));
  add_worker_limits(app, options.timeout_seconds, options.max_memory);
  app.add_flag_callback("--no-check", [&] { options.check = false; }, "Do not run what is written");
}

void add_session_flags(CLI::App& app, SessionOptions& options) {
  add_model_flags(app, options);
  add(app, "--device", "DEVICE", "Run on the engine, on this device: cpu, cuda, hip or opencl", assign(options.device));
  add(app, "--provider", "NAME", "Run on ONNX Runtime, with this provider, such as cuda:1; repeat for fallbacks",
      [&](const std::string& name) { options.providers.push_back({name}); });
}

}  // namespace burnish::flags
