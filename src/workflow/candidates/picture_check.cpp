#include "workflow/candidates/picture_check.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "workflow/job/launcher.h"
#include "workflow/job/pipeline_options.h"
#include "workflow/sources/source.h"

namespace burnish {

void check_picture(Host& host, const Project& project, const Picture& expected, Candidate& whole, OutputFolder& output,
                   Report& report, Progress& progress) {
  const Subject& any = project.parts.front();
  const Launcher launcher(host, any.options, any.device);
  const PartOpener open = [&](const std::string& name) -> std::unique_ptr<Runner> {
    const Candidate& part = *std::ranges::find(whole.parts, name, &Candidate::part);
    if (part.status != Status::kOk && !part.emulated) fail("{} did not run", name);
    if (part.runtime == "burnish") return launcher.on_cpu(output.stage(kArtifactName), false, name);
    return launcher.on_target(output.stage(std::filesystem::path(name) / kOnnxName), part.precision, false,
                              part.emulated ? part.reason : "");
  };
  progress.step(text("making a whole picture with {}", whole.name));
  try {
    const Picture picture = make_picture(host, any.folder, signatures_of(project.parts), open, expected.request,
                                         [&](double done) { progress.advance(done); });
    whole.picture_loss = picture_loss(expected, picture);
  } catch (const Error& error) {
    if (std::string_view(error.what()).contains("not finite")) {
      whole.picture_loss = INFINITY;
      return;
    }
    if (whole.status == Status::kOk) {
      whole.status = Status::kUnverified;
      whole.reason = text("it made no picture: {}", error.what());
      whole.latency_ms.reset();
    }
    progress.warn(text("{} made no picture: {}", whole.name, error.what()));
    report.check.not_checked.push_back(text("The picture of {}: {}.", whole.name, error.what()));
  }
}

}  // namespace burnish
