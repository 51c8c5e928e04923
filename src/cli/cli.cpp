#include "cli/cli.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>

#include "base/atomic_file.h"
#include "base/console.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/machine.h"
#include "cli/arguments.h"
#include "cli/generate_command.h"
#include "cli/summaries.h"
#include "runners/worker.h"
#include "workflow/compile/compile.h"
#include "workflow/documents.h"
#include "workflow/export/export.h"
#include "workflow/host/printable.h"
#include "workflow/optimize.h"

namespace burnish {
namespace {

enum ExitCode : uint8_t { kSuccess = 0, kAnswerIsNo = 1, kBadInput = 2, kStopped = 130 };

struct Outcome {
  bool ok;
  std::string printed;
};

Outcome save_config(const Request& request) {
  const std::filesystem::path& file = request.extras.config_file;
  check_precision_flags(request.build);
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
  write_file(file, flows::config_of(request.build));
  return {true, request.json ? flows::Field::object({{"ok", true}, {"config", file}}).pretty() + '\n'
                             : printable(text("config: {}", file)) + '\n'};
}

Outcome dispatch(Host& host, const Request& request, Progress& progress, bool quiet) {
  const auto present = [&](const auto& result) { return request.json ? document(result) + '\n' : summary(result); };
  const auto built = [&](const Report& report) { return Outcome{report.ok, present(report)}; };
  for (const std::string& warning : request.warnings) progress.warn(warning);
  switch (request.command) {
    case Request::Command::kOptimize: {
      if (request.extras.only_saves_config) return save_config(request);
      const Report report = optimize(host, request.build, request.extras.cache, progress);
      if (!request.extras.config_file.empty()) save_config(request);
      return built(report);
    }
    case Request::Command::kRun: {
      const flows::RunReport report = flows::run_workflow(host, request.run, progress);
      return {report.ok(), present(report)};
    }
    case Request::Command::kCache: return {true, present(tend_cache(request.prune))};
    case Request::Command::kExport: return built(export_onnx(host, request.build, request.export_flags, progress));
    case Request::Command::kCompile: return built(compile(host, request.build, request.compile, progress));
    case Request::Command::kInfer: return {true, present(infer(host, request.infer, progress))};
    case Request::Command::kGenerate: return {true, run_generate(host, request, progress, /*has_console=*/!quiet)};
    case Request::Command::kBench: return {true, present(bench(host, request.bench, progress))};
    case Request::Command::kInspect: {
      const Inspection result = inspect(host, request.inspect);
      return {result.ok(), present(result)};
    }
    case Request::Command::kDoctor: return {true, present(doctor(host, request.doctor, progress))};
    case Request::Command::kVerify: {
      const Verification result = verify(host, request.verify, progress);
      return {!result.mismatch, present(result)};
    }
    case Request::Command::kPrint: break;
  }
  return {true, request.message};
}

// Whatever goes wrong leaves as an Error or as Interrupted.
Outcome execute(Host& host, const Request& request, bool quiet) {
  const InterruptScope interrupts;
  Progress progress(quiet);
  try {
    return dispatch(host, request, progress, quiet);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::filesystem::filesystem_error& error) {
    fail("cannot use '{}': {}", error.path1(), error.code().message());
  } catch (const std::bad_alloc&) {
    fail("out of memory");
  } catch (const std::exception& error) {
    check_interrupt();  // A signal also fails the system call that it lands in.
    fail("{}", error.what());
  }
}

}  // namespace

int run_command_line(Host& host, std::span<const std::string> arguments) {
  survive_failed_writes();
  if (arguments.size() == 1 && arguments[0] == "worker") return serve_as_worker();
  const auto complain = [&](const char* message, ExitCode code) {
    print(stderr, text("error: {}\n", printable(message)));
    if (std::ranges::count(arguments, "--json") > 0) print(stdout, error_document(message) + '\n');
    return code;
  };
  try {
    const auto [ok, printed] = execute(host, parse_arguments(arguments), false);
    // A reader such as `head` may leave early.
    if (!print(stdout, printed) && errno != EPIPE) fail("cannot print the result: {}", last_system_error());
    return ok ? kSuccess : kAnswerIsNo;
  } catch (const Interrupted& stop) {
    return complain(stop.what(), kStopped);
  } catch (const std::exception& error) {
    return complain(error.what(), kBadInput);
  }
}

std::string call_command(Host& host, std::span<const std::string> arguments) {
  Request request = parse_arguments(arguments);
  if (request.command == Request::Command::kPrint) fail("--help and --version belong to the command line");
  request.json = true;
  return execute(host, request, true).printed;
}

}  // namespace burnish
