#include "cli/cli.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <new>

#include "base/console.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/machine.h"
#include "cli/arguments.h"
#include "cli/generate_command.h"
#include "cli/summaries.h"
#include "runners/worker.h"
#include "workflow/build.h"
#include "workflow/documents.h"
#include "workflow/export/export.h"
#include "workflow/printable.h"

namespace burnish {
namespace {

enum ExitCode : uint8_t { kSuccess = 0, kAnswerIsNo = 1, kBadInput = 2, kStopped = 130 };

struct Outcome {
  bool ok;
  std::string printed;
};

Outcome dispatch(Host& host, const Request& request, Progress& progress, bool quiet) {
  const auto present = [&](const auto& result) { return request.json ? document(result) + '\n' : summary(result); };
  const auto built = [&](const Report& report) { return Outcome{report.ok, present(report)}; };
  switch (request.command) {
    case Request::Command::kOptimize: return built(optimize(host, request.build, progress));
    case Request::Command::kExport: return built(export_onnx(host, request.build, request.export_flags, progress));
    case Request::Command::kCompile: return built(compile(host, request.build, progress));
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
