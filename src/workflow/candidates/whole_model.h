#pragma once

// Putting together what was made for each part of a model.
#include <filesystem>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "workflow/job/project.h"
#include "workflow/output/output_folder.h"

namespace burnish {

/// The report of the whole, from those of its parts. The candidates that have `files` are the results, one for each
/// runtime that has one for every part; or, where a part has none and the whole is not `ok`, what was finished.
Report whole_report(const BuildOptions& options, std::vector<Report> parts);

/// Does `work` for each part, in an order in which those that have weights in common can settle on one form of them.
/// Gives the report of the only part, or else that of the whole, whose engine files it joins.
Report work_on_parts(Project& project, const BuildOptions& options, OutputFolder& output, Progress& progress,
                     FunctionRef<Report(Subject&)> work);

/// Sets `best` and `ok` by the results that stand.
void choose_best(Report& whole, const BuildOptions& options);

/// Takes a whole candidate's files out of the output.
void withdraw(Candidate& whole, OutputFolder& output);

/// Replaces the engine files that were staged for the parts by one, at the root. Where the engine has no result for
/// some part they are only removed.
void join_engine_files(Report& whole, OutputFolder& output);

/// One engine file with the parts of all `files`, in which equal weights are stored once.
void join_artifacts(std::span<const std::filesystem::path> files, const std::filesystem::path& joined);

}  // namespace burnish
