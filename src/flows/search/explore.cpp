#include "flows/search/explore.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "base/interrupt.h"
#include "flows/search/sampler.h"

namespace burnish::flows {
namespace {

using Places = std::vector<std::vector<Step>>;

std::string identity_of(std::span<const Step> steps) {
  CacheKey key;
  for (const Step& step : steps) key.add(step.type, step.options.dump(), step.data.value_or(SIZE_MAX));
  return key.digest();
}

bool has_choices(const std::vector<Step>& place) { return place.size() > 1 || !place.front().choices.empty(); }

class Explorer {
 public:
  Explorer(Host& host, const Workflow& workflow, const Trial& pattern, Dispatcher& dispatcher, Progress& progress)
      : host_(host),
        workflow_(workflow),
        search_(workflow.search.value_or(Search())),
        pattern_(pattern),
        dispatcher_(dispatcher),
        progress_(progress),
        objectives_(objectives_of(workflow.metrics)),
        found_{pattern.accelerator, dispatcher.absence()} {}

  Exploration run() {
    for (flow_ = 0; flow_ < workflow_.flows.size(); ++flow_) {
      const Places& places = workflow_.flows[flow_].places;
      search_.pass_by_pass ? search_each(places) : static_cast<void>(search_all(places, true));
    }
    std::vector<size_t> whole;
    for (size_t index = 0; index < found_.attempts.size(); ++index) {
      if (found_.attempts[index].is_whole) whole.push_back(index);
    }
    rank(best_first(whole));
    return std::move(found_);
  }

 private:
  struct Running {
    Point point;
    std::vector<Step> chosen;
  };

  std::vector<double> merits(size_t index) const {
    return merits_of(objectives_, found_.attempts[index].result.measured);
  }

  // Without those that failed.
  std::vector<size_t> best_first(std::vector<size_t> indices) const {
    std::erase_if(indices, [&](size_t index) { return !found_.attempts[index].result.error.empty(); });
    std::ranges::stable_sort(indices, std::greater(), [&](size_t index) {
      return std::pair(-distance_of(found_.attempts[index].misses), merits(index));
    });
    return indices;
  }

  void rank(const std::vector<size_t>& ordered) {
    std::ranges::copy_if(ordered, std::back_inserter(found_.ranking),
                         [&](size_t index) { return found_.attempts[index].meets_goals(); });
    if (found_.ranking.empty() && !ordered.empty()) found_.closest = ordered.front();
    for (const size_t index : found_.ranking) {
      found_.attempts[index].is_on_front =
          std::ranges::none_of(found_.ranking, [&](size_t other) { return dominates(merits(other), merits(index)); });
    }
  }

  // Each step's best choice is kept for the search of the next.
  void search_each(Places places) {
    for (auto place = std::ranges::find_if(places, has_choices); place != places.end();) {
      const auto later = std::find_if(place + 1, places.end(), has_choices);
      if (later == places.end()) break;
      const std::optional<std::vector<Step>> best = search_all({places.begin(), place + 1}, false);
      if (!best) return;
      *place = {best->back()};
      place = later;
    }
    search_all(places, true);
  }

  bool is_out_of_time() const {
    return search_.most_seconds &&
           std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count() >= *search_.most_seconds;
  }

  std::vector<Step> settled_steps(std::vector<Step> steps) {
    std::vector<std::string> warnings;
    for (Step& step : steps) step = settled(std::move(step), pattern_.accelerator, warnings);
    for (const std::string& warning : warnings) warn_once(progress_, warning);
    return with_conversions(std::move(steps), pattern_.input.format == Format::kOnnx);
  }

  size_t start(std::vector<Step> steps, bool is_whole) {
    const size_t ticket = found_.attempts.size();
    found_.attempts.push_back({text("{}-{}", pattern_.accelerator.label(), ticket + 1), flow_, is_whole});
    if (workflow_.search || workflow_.flows.size() > 1 || workflow_.accelerators.size() > 1)
      progress_.step(text("trial {}", found_.attempts.back().name));
    Trial trial = pattern_;
    trial.steps = std::move(steps);
    dispatcher_.start(ticket, std::move(trial));
    return ticket;
  }

  size_t finish() {
    auto [ticket, result] = dispatcher_.finish();
    for (const StepResult& step : result.steps) {
      for (const std::string& warning : step.warnings) warn_once(progress_, text("{}: {}", step.step.name, warning));
    }
    for (const std::string& warning : result.warnings) warn_once(progress_, warning);
    Attempt& attempt = found_.attempts[ticket];
    attempt.misses = misses_of(objectives_, result.measured, result.baseline);
    attempt.result = std::move(result);
    return ticket;
  }

  // Returns the steps of the best trial, as the space gave them.
  std::optional<std::vector<Step>> search_all(const Places& places, bool is_whole) {
    const Space space(places);
    const std::unique_ptr<Sampler> sampler = make_sampler(host_, search_, space.sizes(), objectives_.size());
    std::map<size_t, Running> tried;
    std::map<std::string, size_t> tickets;
    std::set<size_t> running;
    const auto tell = [&](const Point& point, size_t ticket) {
      const bool is_known = !running.contains(ticket) && found_.attempts[ticket].result.error.empty();
      sampler->tell(point, is_known ? std::optional(merits(ticket)) : std::nullopt);
    };
    for (bool stops = false; !stops || !running.empty();) {
      check_interrupt();
      stops = stops || (!tried.empty() && (std::ssize(tried) == search_.most_trials || is_out_of_time()));
      const std::optional<Point> point =
          stops || running.size() >= dispatcher_.capacity() ? std::nullopt : sampler->next();
      if (point) {
        std::vector<Step> steps = settled_steps(space.steps_at(*point));
        // Points that differ only in what their other choices make moot are one trial.
        const auto [entry, is_new] = tickets.try_emplace(identity_of(steps), found_.attempts.size());
        if (!is_new) tell(*point, entry->second);
        if (is_new) tried[*running.insert(start(std::move(steps), is_whole)).first] = {*point, space.steps_at(*point)};
        continue;
      }
      if (running.empty()) break;
      const size_t ticket = finish();
      running.erase(ticket);
      tell(tried.at(ticket).point, ticket);
      const Attempt& attempt = found_.attempts[ticket];
      const std::vector<StepResult>& steps = attempt.result.steps;
      const bool all_must_fail = !steps.empty() && !steps.back().stage && steps.size() <= space.fixed_places();
      stops = stops || all_must_fail || (search_.stops_at_goals && attempt.meets_goals());
    }
    std::vector<size_t> indices;
    std::ranges::transform(tried, std::back_inserter(indices), [](const auto& entry) { return entry.first; });
    indices = best_first(indices);
    return indices.empty() ? std::nullopt : std::optional(tried.at(indices.front()).chosen);
  }

  Host& host_;
  const Workflow& workflow_;
  Search search_;
  const Trial& pattern_;
  Dispatcher& dispatcher_;
  Progress& progress_;
  std::vector<Objective> objectives_;
  Exploration found_;
  size_t flow_ = 0;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace

void warn_once(Progress& progress, const std::string& warning) {
  if (std::ranges::count(progress.warnings(), warning) == 0) progress.warn(warning);
}

Measurements Exploration::baseline() const {
  if (!ranking.empty()) return attempts[ranking.front()].result.baseline;
  const auto measured =
      std::ranges::find_if(attempts, [](const Attempt& each) { return !each.result.baseline.empty(); });
  return measured == attempts.end() ? Measurements() : measured->result.baseline;
}

std::string Exploration::failure() const {
  if (!ranking.empty()) return "";
  if (closest) {
    const Attempt& attempt = attempts[*closest];
    return text("no candidate meets the goals; the closest is {}, at '{}': {}", attempt.name,
                attempt.result.stage().model_path(), join(attempt.misses, "; "));
  }
  const auto failed = std::ranges::find_if(attempts, [](const Attempt& each) { return !each.result.error.empty(); });
  return attempts.size() == 1 ? failed->result.error
                              : text("no trial gave a model; in {}, {}", failed->name, failed->result.error);
}

Exploration explore(Host& host, const Workflow& workflow, const Trial& pattern, Dispatcher& dispatcher,
                    Progress& progress) {
  return Explorer(host, workflow, pattern, dispatcher, progress).run();
}

}  // namespace burnish::flows
