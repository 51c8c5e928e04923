#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "flows/command/run.h"
#include "workflow/cache/upkeep.h"
#include "workflow/compile/options.h"
#include "workflow/doctor.h"
#include "workflow/export/flags.h"
#include "workflow/generate.h"
#include "workflow/infer.h"
#include "workflow/inspect.h"
#include "workflow/job/subject.h"
#include "workflow/timing/bench.h"
#include "workflow/verify/verify.h"

namespace burnish {

/// The flags of `optimize` that do not change what it makes.
struct OptimizeExtras {
  CacheOptions cache;
  /// Gets the workflow, where it is not empty.
  std::filesystem::path config_file;
  bool only_saves_config = false;
};

/// A command line, parsed. Only the command's own options are filled in.
struct Request {
  enum class Command : uint8_t {
    kPrint,
    kOptimize,
    kExport,
    kCompile,
    kInfer,
    kGenerate,
    kBench,
    kVerify,
    kInspect,
    kDoctor,
    kRun,
    kCache
  };

  Command command = Command::kPrint;
  /// What kPrint prints: help, or the version.
  std::string message;
  bool json = false;
  BuildOptions build;
  ExportFlags export_flags;
  CompileOptions compile;
  InferOptions infer;
  GenerateOptions generate;
  BenchOptions bench;
  VerifyOptions verify;
  InspectOptions inspect;
  DoctorOptions doctor;
  OptimizeExtras extras;
  flows::RunRequest run;
  PruneOptions prune;
  /// Of flags that are taken, and not honoured.
  std::vector<std::string> warnings;
};

/// Fails on bad usage.
Request parse_arguments(std::span<const std::string> arguments);

}  // namespace burnish
