#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "models/config.h"
#include "workflow/reports/report.h"

namespace burnish {

/// What report.json says of a lossy result, as far as `verify` needs it.
struct LossyRecord {
  Candidate candidate;
  std::vector<OutputRole> outputs;
  std::string mask;
};

/// The report.json of a folder that Burnish wrote, by this release or an earlier one. A folder with none gives nothing.
/// `part` is empty for a model of one part.
class StoredReport {
 public:
  struct Checksum {
    /// In the folder.
    std::filesystem::path file;
    std::string value;
    std::string precision;
  };

  explicit StoredReport(const std::filesystem::path& folder);

  bool present() const { return report_.present(); }
  /// Each file once.
  std::vector<Checksum> checksums() const;
  /// Of that part in the model file of that name. Absent where it is lossless.
  std::optional<LossyRecord> lossy_record(const std::filesystem::path& file_name, const std::string& part) const;
  std::optional<double> noise_floor(const std::string& part) const;
  /// Of the result for that runtime.
  std::optional<double> picture_loss(const std::string& runtime) const;

 private:
  models::Config report_;
};

}  // namespace burnish
