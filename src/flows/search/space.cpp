#include "flows/search/space.h"

#include <utility>

namespace burnish::flows {

Space::Space(std::vector<std::vector<Step>> places) : places_(std::move(places)) {
  for (const std::vector<Step>& place : places_) {
    if (place.size() > 1) sizes_.push_back(place.size());
    for (const Step& step : place) {
      for (const Choice& choice : step.choices) sizes_.push_back(choice.values.size());
    }
    if (sizes_.empty()) ++fixed_places_;
  }
}

std::vector<Step> Space::steps_at(const Point& point) const {
  std::vector<Step> steps;
  auto next = point.begin();
  for (const std::vector<Step>& place : places_) {
    const size_t chosen = place.size() > 1 ? *next++ : 0;
    for (size_t index = 0; index < place.size(); ++index) {
      Step step = place[index];
      for (const Choice& choice : std::exchange(step.choices, {}))
        step.options.set(choice.option, choice.values[*next++]);
      if (index == chosen) steps.push_back(std::move(step));
    }
  }
  return steps;
}

}  // namespace burnish::flows
