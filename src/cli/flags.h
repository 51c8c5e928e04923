#pragma once

// What the commands' flags are declared with.
#include <CLI/CLI.hpp>
#include <charconv>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"
#include "cli/arguments.h"
#include "workflow/sessions/session.h"

namespace burnish::flags {

using Command = Request::Command;
using Take = std::function<void(const std::string&)>;

constexpr const char* kModelHelp = "A hub id, a checkpoint, an .onnx or .burnish file, or a folder that holds one";
constexpr int64_t kMostThreads = 1024;

/// CLI11 reads "[a, b]" as two values and "{}" as none, unless something follows them. `add` takes this off again.
constexpr char kGuard = '\x1f';
std::string guarded(const std::string& word);

template <class Number>
Number parse_number(std::string_view digits, Number least, Number most, std::string_view expected) {
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc() || end != digits.data() + digits.size() || !(number >= least && number <= most)) {
    fail("expected {}, got '{}'", expected, digits);
  }
  return number;
}

int64_t parse_size(std::string_view digits);
std::pair<std::string, std::string> parse_setting(const std::string& setting);

/// Every value goes through `take`, in order, so a flag may repeat and CLI11 converts nothing.
CLI::Option* add(CLI::App& app, const std::string& flag, const std::string& value, const std::string& help,
                 const Take& take);

template <class Target>
Take assign(Target& target) {
  return [&target](const std::string& value) { target = value; };
}

Take append(std::vector<std::string>& target);
Take one_of(const std::vector<std::string>& choices, const Take& take);
Take sizes(DimSizes& target);
Take seconds(double& target);

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Command command,
                      Request& request);
CLI::Option* add_model(CLI::App& app, const std::string& help, std::string& model);

void add_threads_flag(CLI::App& app, int& threads);

/// The options of all commands share these.
template <class Options>
void add_source_flags(CLI::App& app, Options& options) {
  add(app, "--revision", "REV", "A hub model's branch, tag or commit", assign(options.revision));
  add(app, "--task", "TASK", "One of Optimum's task names (default: the checkpoint's own)", assign(options.task));
}

template <class Options>
void add_model_flags(CLI::App& app, Options& options) {
  add_source_flags(app, options);
  add(app, "--adapter", "ADAPTER", "A PEFT LoRA adapter to merge into a checkpoint: a folder or a hub id",
      [&](const std::string& name) {
        if (name.empty() || !options.adapter.empty()) fail("expected the name of one adapter");
        options.adapter = name;
      });
  add_threads_flag(app, options.threads);
}

void add_worker_limits(CLI::App& app, double& timeout_seconds, int64_t& max_memory);
void add_build_flags(CLI::App& app, BuildOptions& options);
void add_session_flags(CLI::App& app, SessionOptions& options);

// The commands that have files of their own.
void add_export(CLI::App& root, Request& request);
void add_generate(CLI::App& root, Request& request);
void add_run(CLI::App& root, Request& request);
void add_cache(CLI::App& root, Request& request);
/// To `optimize`, whose model and output they may give in place of its own flags.
void add_olive_spellings(CLI::App& app, Request& request);

}  // namespace burnish::flags
