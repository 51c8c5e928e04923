// The flags of `run` and `cache`.

#include "cli/flags.h"

namespace burnish::flags {

void add_run(CLI::App& root, Request& request) {
  flows::RunRequest& run = request.run;
  CLI::App& app = add_command(root, "run", "Run an Olive workflow", Command::kRun, request);
  add(app, "--run-config,--config", "FILE", "Its config, as JSON or YAML", assign(run.config))
      ->required()
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add(app, "-m,--model_name_or_path,--model", "MODEL", "In place of the config's input model",
      assign(run.overrides.model));
  add(app, "-o,--output_path,--output", "DIR", "In place of the config's output_dir", assign(run.overrides.output));
  app.add_flag("--dry-run,--dry_run", run.dry_run, "Only print the plan, and what cannot run");
  app.add_flag("--clean-cache,--clean_cache", run.clean_cache, "Take nothing from the cache");
  add(app, "--ray", "ADDRESS", "Spread the trials over the Ray cluster at HOST:PORT, or auto",
      [&](const std::string& address) {
        if ((run.ray = address).empty()) fail("expected an address");
      });
  add_threads_flag(app, run.limits.threads);
  add_worker_limits(app, run.limits.timeout_seconds, run.limits.max_memory);

  // Olive's own, which help leaves out.
  add(app, "--data_root,--data-root", "DIR", "", assign(run.overrides.data_root))->group("");
  app.add_flag("--list_required_packages,--packages,--setup", run.dry_run)->group("");
  add(app, "--log_level", "N", "", [](const std::string&) {})->group("");
  app.add_flag_callback("--disable_telemetry", [] {})->group("");
  add(app, "--tempdir", "DIR", "", [&](const std::string&) {
    request.warnings.emplace_back("--tempdir is not honoured: models are made in the cache, and TMPDIR gets the rest");
  })->group("");
}

void add_cache(CLI::App& root, Request& request) {
  PruneOptions& options = request.prune;
  CLI::App& app =
      add_command(root, "cache", "List or prune what run and optimize have stored", Command::kCache, request);
  add(app, "ACTION", "", "list (default), or prune: with no limit, everything that no run is using",
      one_of({"list", "prune"}, [&](const std::string& action) { options.prunes = action == "prune"; }))
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add(app, "--dir", "DIR", "The cache, such as a config's cache_dir (default: BURNISH_CACHE, else ~/.cache/burnish)",
      assign(options.folder));
  add(app, "--older-than", "DAYS", "Prune what has not been used for so long",
      [&](const std::string& days) { options.most_days = parse_number(days, 0.0, 1e6, "a number of days"); });
  add(app, "--max-size", "GB", "Prune what was used least lately, until the rest fits", [&](const std::string& size) {
    options.most_bytes = static_cast<int64_t>(1e9 * parse_number(size, 0.0, 1e9, "a number of gigabytes"));
  });
  app.callback([&] {
    request.command = Command::kCache;
    if (!options.prunes && (options.most_days || options.most_bytes))
      fail("--older-than and --max-size are for `burnish cache prune`");
  });
}

}  // namespace burnish::flags
