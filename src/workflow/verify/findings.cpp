#include "workflow/verify/findings.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "runtime/artifact.h"
#include "workflow/devices/hung_device.h"

namespace burnish {

bool has_sound_weights(const Source& source, Verification& result) {
  if (source.kind != Source::Kind::kArtifact) return true;
  read_artifact(source.path);  // What cannot be read at all is bad input.
  try {
    check_artifact_weights(source.path);
  } catch (const Error& error) {
    result.mismatch = {error.what()};
    return false;
  }
  result.notes.push_back(text("The weights of '{}' match their checksums.", source.path));
  return true;
}

Verification::Side side_of(std::string model, const Venue& venue, const Runner& runner) {
  return {.model = std::move(model),
          .runtime = runner.runtime(),
          .device = runner.device(),
          .emulated = venue.is_emulated(),
          .placement = venue.written_for() ? runner.placement() : std::vector<Placement>()};
}

std::string failure_on(const Venue& venue, const Error& error) {
  return (venue.is_on_device() ? explain_hang(error) : std::nullopt).value_or(error.what());
}

void attempt_on(const Venue& venue, const std::string& part, Verification& result, FunctionRef<void()> work) {
  try {
    work();
  } catch (const Error& error) {
    if (!venue.is_on_device()) throw;
    if (result.mismatch) return;
    result.mismatch = {text("{} fails on its device: {}", venue.describe(part), failure_on(venue, error))};
  }
}

void compare_picture(Host& host, const Venue& venue, const std::filesystem::path& folder, const Picture& expected,
                     double limit, Verification& result, Progress& progress) {
  const std::filesystem::path& model = venue.source().path;
  progress.step(text("making the seeded picture with {}", model));
  std::string failure;
  double loss = INFINITY;
  try {
    const PartOpener open = [&](const std::string& part) { return venue.open(part); };
    loss = picture_loss(expected, make_picture(host, folder, venue.diffusion_signatures(), open, expected.request,
                                               [&](double done) { progress.advance(done); }));
  } catch (const Error& error) {
    failure = text("'{}' makes no picture: {}", model, failure_on(venue, error));
  }
  if (failure.empty()) result.pictures.push_back({model, expected.request, loss, limit});
  if (loss <= limit || result.mismatch) return;
  result.mismatch = {failure.empty() ? text("the seeded picture of '{}' has a loss of {:.2g}, and the limit is {:.2g}",
                                            model, loss, limit)
                                     : failure};
}

void conclude_on_device(const Venue& venue, std::span<const Verification::Side> sides, bool answers_were_checked,
                        Verification& result, Progress& progress) {
  const std::optional<StoredSettings>& target = venue.written_for();
  if (!target) return;
  result.target = target->target;
  result.verified_on_device = false;
  if (result.mismatch) return;
  // A provider may start and then take no node.
  const auto ran_elsewhere = [&](const Verification::Side& side) {
    return side.device != target->provider || (!side.placement.empty() && side.placement.front().operators.empty());
  };
  if (venue.is_emulated()) {
    progress.warn(text("still unverified on {}: {}", target->provider, venue.absence()));
  } else if (const auto side = std::ranges::find_if(sides, ran_elsewhere); side != sides.end()) {
    progress.warn(text("still unverified on {}: no node of '{}' ran there", target->provider, side->model));
  } else {
    result.verified_on_device = answers_were_checked && !sides.empty();
  }
}

}  // namespace burnish
