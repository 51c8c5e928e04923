#pragma once

// What `optimize`, `export` and `compile` made and measured; docs/report.md describes each field.
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "passes/raise.h"
#include "targets/target.h"
#include "workflow/calls/output_roles.h"
#include "workflow/diffusion/picture.h"
#include "workflow/reports/meaning.h"
#include "workflow/samples/samples.h"

namespace burnish {

enum class Status : uint8_t { kOk, kRejected, kFailed, kUnverified };

std::string to_string(Status status);

/// A layer or node that a lossy candidate leaves in fp32.
struct KeptPart {
  std::string name;
  std::string reason;
  /// What lowering it alone costs, where that was measured.
  std::optional<double> loss;
};

struct OperatorTime {
  std::string name;
  /// Both for one call of the model.
  double calls = 0;
  double ms = 0;
  double share = 0;
};

/// In tokens a second, over all rows.
struct GenerationSpeed {
  double prompt = 0;
  std::optional<double> decoding;
};

struct Candidate {
  std::string name;
  std::string runtime;
  std::string precision = "fp32";
  Status status = Status::kUnverified;
  /// Why it is not ok.
  std::string reason;
  /// Of the counted output that is worst for its budget.
  std::optional<double> loss;
  /// That output's.
  std::optional<double> budget;
  /// More than 1% of the samples are past ten times an output's budget.
  bool has_outliers = false;
  /// The largest over all outputs, as a share of that output's largest value.
  std::optional<double> max_error;
  std::optional<double> latency_ms;
  std::optional<double> spread;
  /// Of a language model, whose latency is that of a prompt and the tokens after it.
  std::optional<GenerationSpeed> speed;
  std::optional<int64_t> size_bytes;
  std::optional<int64_t> nodes;
  /// Those in the output folder.
  std::vector<std::string> files;
  /// On the workload, slowest first.
  std::vector<OperatorTime> profile;

  /// Of a lossy one: how it was made, the share of the matmul weights that are in its precision, and what is not.
  std::string method;
  std::optional<double> share_in_precision;
  std::vector<KeptPart> kept;
  LossMeaning meaning;
  /// What `verify` holds a lossy result to: each output's error on the stored probes, and each file's checksum.
  std::map<std::string, double> probe_errors;
  std::map<std::string, std::string> checksums;

  /// ONNX Runtime's own operators in it, counted; and those that failed on the device, and were taken out.
  std::map<std::string, int64_t> fused;
  std::vector<std::string> decomposed;
  /// Where its nodes really ran. Empty where it did not run on ONNX Runtime.
  std::vector<Placement> placement;
  /// Its loss is from the engine standing in for the device.
  bool emulated = false;
  RuntimeSettings settings;

  /// Of a model of several parts: the one that this is for, or else what it is for each. A whole candidate has the sum
  /// of their latencies, sizes and nodes, and the worst of their losses and statuses.
  std::string part;
  std::vector<Candidate> parts;
  /// Of a whole pipeline among the results: the loss of its seeded picture.
  std::optional<double> picture_loss;
};

/// How many samples each stage of choosing a precision saw. None is in two.
struct SplitRecord {
  int64_t calibration = 0;
  int64_t selection = 0;
  int64_t held_out = 0;
};

struct CheckRecord {
  /// What gave the right values. Empty when nothing was checked.
  std::string values_from;
  int64_t probes = 0;
  int64_t samples = 0;
  std::string samples_description;
  std::optional<double> noise_floor;
  int64_t settled_by_reference = 0;
  std::vector<std::string> not_checked;
};

struct WorkloadRecord {
  DimSizes sizes;
  std::vector<std::string> outputs;
  /// The share of positions that are padding.
  double padding = 0;
};

/// The engine on the per-token outputs of the workload, as it is and with `--padding skip`.
struct PaddingGain {
  std::vector<std::string> outputs;
  double exact_ms = 0;
  double skip_ms = 0;
};

/// What became of a graph from an ONNX file.
struct RewriteRecord {
  int64_t nodes_before = 0;
  /// Once simplified.
  std::optional<int64_t> nodes_after;
  /// As the engine runs its usual calls.
  std::optional<RaiseReport> patterns;
  std::vector<std::string> missing_operators;
};

struct Environment {
  std::string cpu;
  std::string isa;
  std::string platform;
  int cores = 0;
  int threads = 0;
  /// Empty when there is none.
  std::string onnxruntime_version;
};

/// This machine, for a job that asked for `threads`.
Environment describe_environment(int threads);

/// As flags spell them, such as "batch_size=8 sequence_length=64".
std::string describe_sizes(const DimSizes& sizes);

/// Such as "12.34 ms" and "90.9 MB".
std::string describe_latency(double ms);
std::string describe_size(int64_t bytes);

int64_t total_of(const std::map<std::string, int64_t>& counts);

/// The notes of the ONNX reader and writer, each with a capital and a full stop.
std::vector<std::string> as_sentences(std::vector<std::string> phrases);

struct Report {
  std::string command;
  bool ok = false;
  std::string model;
  std::string revision;
  std::string task;
  std::string architecture;
  /// Of a language model that gave answers.
  bool has_chat_template = false;
  std::string part;
  std::string target;
  std::string arch;
  /// The target's, and why it cannot run on this machine, if it cannot.
  std::string provider;
  std::string absence;
  /// As it was asked for.
  std::string precision;
  DimSizes shape;
  bool skip_padding = false;
  std::filesystem::path output;
  std::vector<std::string> files;

  std::vector<Candidate> candidates;
  /// Names of candidates, or empty.
  std::string baseline;
  std::string best;

  /// Those that a call must give, and the one that marks padding, if one does.
  std::vector<std::string> inputs;
  std::string mask;
  std::vector<OutputRole> outputs;
  CheckRecord check;
  std::optional<SplitRecord> split;
  std::optional<WorkloadRecord> workload;
  std::optional<PaddingGain> padding_gain;
  std::optional<RewriteRecord> rewrite;
  Environment environment;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  /// Of a model of several parts, each one's own. The whole then has no inputs, outputs, split or workload.
  std::vector<Report> parts;
  /// What the results' `picture_loss` was measured on.
  std::optional<PictureRequest> picture;

  /// Null when there is none of that name.
  const Candidate* find(const std::string& name) const;
  /// Against the baseline, when both were timed.
  std::optional<double> speedup(const Candidate& candidate) const;
  /// What its loss is held to: its own `budget`, else the one that all counted outputs have.
  std::optional<double> budget(const Candidate& candidate) const;
  /// False too where its mean loss is inside, and too many samples are far outside.
  bool fits_budget(const Candidate& candidate) const;
};

}  // namespace burnish
