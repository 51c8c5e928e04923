// What `olive optimize` and Olive's Stable Diffusion script call the flags of `optimize`. Help leaves them out.

#include <algorithm>
#include <memory>

#include "cli/flags.h"

namespace burnish::flags {
namespace {

struct Unhonoured {
  const char* flag;
  bool has_value;
  const char* why;
};

constexpr const char* kForRun = "a config for `burnish run` can ask for that";
constexpr const char* kChosen = "Burnish chooses that by measuring";
constexpr const char* kNoToolchain = "Burnish runs no vendor's toolchain";
constexpr Unhonoured kUnhonoured[] = {
    {"--exporter", true, "Burnish builds the graph from the checkpoint"},
    {"--act_precision", true, kChosen},
    {"--block_size", true, kChosen},
    {"--surgeries", true, kForRun},
    {"--num_split", true, kForRun},
    {"--memory", true, kForRun},
    {"--extra_mb_options", true, kForRun},
    {"--model_script", true, kForRun},
    {"--script_dir", true, kForRun},
    {"--enable_aot", false, kNoToolchain},
    {"--qnn_env_path", true, kNoToolchain},
    {"--trust_remote_code", false, "Burnish runs no code from a checkpoint"},
};

/// Those that mean something only together with others.
struct Pending {
  std::string device;
  std::vector<std::string> dimensions;
  std::vector<std::string> sizes;
  bool wants_qdq = false;
  bool saves_config = false;
  bool dry_run = false;
};

Take by_commas(std::vector<std::string>& target) {
  return [&target](std::string list) {
    std::ranges::replace(list, ',', ' ');
    std::ranges::move(flows::words_of(list), std::back_inserter(target));
  };
}

void finish(const CLI::App& app, const Pending& pending, Request& request) {
  BuildOptions& options = request.build;
  if (app.count("MODEL") + app.count("-m") == 0) throw CLI::RequiredError("MODEL");
  if (app.count("MODEL") + app.count("-m") > 1) fail("the model is named twice");
  if (app.count("--output") + app.count("--output_path") == 0) {
    if (app.count("-m") == 0) throw CLI::RequiredError("--output");
    options.output = "optimized-model";
  }
  if (pending.device == "gpu" && app.count("--target") + app.count("--provider") == 0) options.target = "gpu";
  if (pending.device == "npu")
    request.warnings.emplace_back("--device npu is not honoured: the provider alone sets the target");
  if (pending.dimensions.size() != pending.sizes.size())
    fail("--dim_value must have a size for each name in --dim_param");
  for (size_t index = 0; index < pending.sizes.size(); ++index) {
    options.shape[pending.dimensions[index]] =
        with_context("--dim_value", [&] { return parse_size(pending.sizes[index]); });
  }
  if (pending.wants_qdq && options.precision == "int8") options.onnx_form = "qdq";
  if (pending.wants_qdq && options.precision != "int8")
    request.warnings.emplace_back("--use_qdq_format is not honoured: it is for --precision int8");
  OptimizeExtras& extras = request.extras;
  extras.only_saves_config = extras.only_saves_config || pending.dry_run;
  if (extras.config_file.empty() && (pending.saves_config || pending.dry_run))
    extras.config_file = options.output / "olive_config.json";
}

}  // namespace

void add_olive_spellings(CLI::App& app, Request& request) {
  BuildOptions& options = request.build;
  const auto pending = std::make_shared<Pending>();
  const size_t own = app.get_options().size();
  add(app, "-m,--model_id,--model_name_or_path", "", "", assign(options.model));
  add(app, "--output_path", "", "", assign(options.output));
  add(app, "-t", "", "", assign(options.task));
  add(app, "-a,--adapter_path", "", "", assign(options.adapter));
  add(app, "--provider", "", "", [&](const std::string& name) { options.target = name == "ov" ? "openvino" : name; });
  add(app, "--device", "", "", one_of({"cpu", "gpu", "npu"}, assign(pending->device)));
  add(app, "--dim_param", "", "", by_commas(pending->dimensions));
  add(app, "--dim_value", "", "", by_commas(pending->sizes));
  app.add_flag("--use_qdq_format", pending->wants_qdq);
  app.add_flag("--save_config_file", pending->saves_config);
  app.add_flag("--dry_run", pending->dry_run);
  add(app, "--log_level,--modality", "", "", [](const std::string&) {});
  app.add_flag_callback("--optimize,--disable_telemetry", [] {});
  for (const Unhonoured& each : kUnhonoured) {
    const auto note = [&request, each] {
      request.warnings.push_back(text("{} is not honoured: {}", each.flag, each.why));
    };
    each.has_value ? add(app, each.flag, "", "", [note](const std::string&) { note(); })
                   : app.add_flag_callback(each.flag, note);
  }
  const std::vector<CLI::Option*> all = app.get_options();
  for (CLI::Option* option : std::span(all).subspan(own)) option->group("");
  app.callback([&app, pending, &request] {
    request.command = Command::kOptimize;
    finish(app, *pending, request);
  });
}

}  // namespace burnish::flags
