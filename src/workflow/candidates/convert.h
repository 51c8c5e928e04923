#pragma once

// What `export` shares with `compile`: each makes one candidate, and checks it on probes.
#include <filesystem>
#include <vector>

#include "workflow/candidates/workshop.h"
#include "workflow/job/project.h"
#include "workflow/samples/cases.h"

namespace burnish {

/// ONNX Runtime holds the weights twice while it loads.
constexpr int kCopiesWhileLoading = 2;

/// Gives `calls` to the parts whose inputs only the parts before them can make.
void supply_probes(Host& host, Project& project, const BuildOptions& options, const std::filesystem::path& scratch,
                   Progress& progress);

/// `baseline` is the runner of an ONNX file, which says what inputs it takes.
std::vector<Case> probes_for(Host& host, const Subject& subject, const Runner* baseline, Report& report);

/// Makes `result` the report's one candidate. Returns whether it may be delivered.
bool conclude_with(const Entrant& result, const Workshop& workshop, Report& report, Progress& progress);

/// Stages the files of each part, which must have its probes.
Report convert(Form form, Host& host, const BuildOptions& options, Project& project, OutputFolder& output,
               Progress& progress);

/// Publishes what is staged, and lists it in the report, if that is ok.
void publish(OutputFolder& output, Report& report);

/// `export` of ONNX files, each of which is checked against itself as it was given.
Report simplify_onnx(Host& host, const BuildOptions& options, Project& project, Progress& progress);

}  // namespace burnish
