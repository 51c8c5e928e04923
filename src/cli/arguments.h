#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "workflow/bench.h"
#include "workflow/doctor.h"
#include "workflow/export/flags.h"
#include "workflow/generate.h"
#include "workflow/infer.h"
#include "workflow/inspect.h"
#include "workflow/subject.h"
#include "workflow/verify.h"

namespace burnish {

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
    kDoctor
  };

  Command command = Command::kPrint;
  /// What kPrint prints: help, or the version.
  std::string message;
  bool json = false;
  BuildOptions build;
  ExportFlags export_flags;
  InferOptions infer;
  GenerateOptions generate;
  BenchOptions bench;
  VerifyOptions verify;
  InspectOptions inspect;
  DoctorOptions doctor;
};

/// Fails on bad usage.
Request parse_arguments(std::span<const std::string> arguments);

}  // namespace burnish
