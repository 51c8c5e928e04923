#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "workflow/host/progress.h"
#include "workflow/reports/report.h"
#include "workflow/sessions/session.h"

namespace burnish {

struct VerifyOptions {
  /// One or two.
  std::vector<std::string> models;
  SessionOptions session;
  DataSource data;
  /// For loading a file on a target's device, and then for each call.
  double timeout_seconds = 600;
};

/// Where a model first departs from what was expected of it.
struct Mismatch {
  /// The whole story, in a sentence without its full stop.
  std::string message;
  /// Each of the rest is empty where it does not apply, as for a damaged file.
  std::string output;
  /// The first value that differs, which may be that output, and the node that makes it.
  std::string value;
  std::string node;
  std::string op;
  std::optional<Extents> index;
  std::optional<double> expected;
  std::optional<double> actual;
  /// Of a model of several parts.
  std::string part;
};

struct Verification {
  struct Side {
    std::string model;
    std::string runtime;
    std::string device;
    /// Only for the files of a folder that Burnish wrote.
    std::optional<double> latency_ms;
    /// Only for a lossy one of those.
    std::string precision;
    /// Of a model of several parts, which has a side for each.
    std::string part;
    /// Only for a file that was written for a target: the engine stood in for that, or else where its nodes ran.
    bool emulated = false;
    std::vector<Placement> placement;
  };

  struct Loss {
    std::string output;
    OutputKind kind;
    double loss;
    /// The default one.
    double budget;
    bool fits;
    std::string part;
  };

  struct PictureLoss {
    std::string model;
    PictureRequest request;
    double loss;
    double limit;
  };

  /// Where two are compared, the first gives the expected values.
  std::vector<Side> sides;
  int64_t calls = 0;
  std::string inputs_from;
  /// As a share of an output's largest value.
  std::optional<double> max_error;
  std::optional<double> noise_floor;
  std::optional<Mismatch> mismatch;
  /// Where two models differ: of each counted output for which that has a measure.
  std::vector<Loss> losses;
  /// Of a pipeline's seeded picture, against the stored one or the first model's.
  std::vector<PictureLoss> pictures;
  /// Both only where a file was written for a target other than the CPU.
  std::string target;
  std::optional<bool> verified_on_device;
  Environment environment;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
};

/// Compares two models; or a folder that Burnish wrote with its probes; or one other model on the two runtimes.
Verification verify(Host& host, const VerifyOptions& options, Progress& progress);

}  // namespace burnish
