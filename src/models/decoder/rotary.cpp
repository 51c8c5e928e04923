#include "models/decoder/rotary.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "models/decoder/decoder_config.h"

namespace burnish::models::decoder {
namespace {

constexpr double kFullTurn = 2 * std::numbers::pi;

// What each scaling starts from. Frequencies are worked out in float32 and in transformers' order, since a position of
// 100,000 turns a difference in their last bit into a visible one.
struct Unscaled {
  Config parameters;
  double theta;
  /// How many elements of a head are turned.
  int64_t width;
  int64_t max_positions;
  int64_t trained_length;

  int64_t pairs() const { return (width + 1) / 2; }
  /// Positions for each radian.
  float period(int64_t pair) const {
    const float exponent = static_cast<float>(2 * pair) / static_cast<float>(width);
    return static_cast<float>(std::pow(theta, static_cast<double>(exponent)));
  }
  double factor() const { return positive(parameters["factor"]); }
  double factor_or_ratio() const {
    return positive(parameters["factor"], static_cast<double>(max_positions) / static_cast<double>(trained_length));
  }
  int64_t stretched(int64_t length, double factor) const {
    constexpr double kLongest = 1e15;
    return std::max(max_positions, static_cast<int64_t>(std::min(static_cast<double>(length) * factor, kLongest)));
  }

  ConstantPtr for_each_pair(FunctionRef<float(int64_t pair)> formula) const {
    std::vector<float> values(pairs());
    for (int64_t pair = 0; pair < pairs(); ++pair) values[pair] = formula(pair);
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) parameters.refuse();
    return Constant::of(Tensor::of<float>({pairs()}, values));
  }
};

Rotary plain(const Unscaled& base) {
  return {.frequencies = base.for_each_pair([&](int64_t pair) { return 1 / base.period(pair); }),
          .reach = base.max_positions};
}

Rotary linear(const Unscaled& base) {
  const auto factor = static_cast<float>(base.factor());
  return {.frequencies = base.for_each_pair([&](int64_t pair) { return 1 / base.period(pair) / factor; }),
          .reach = base.stretched(base.max_positions, factor)};
}

// The base grows with the length, by the power of width / (width - 2) that slows the last pair in proportion.
Rotary dynamic(const Unscaled& base) {
  Rotary rotary = plain(base);
  rotary.reach = base.stretched(base.max_positions, base.factor());
  rotary.switch_at = base.max_positions;
  rotary.growth = static_cast<float>(base.factor() / static_cast<double>(base.max_positions));
  rotary.exponents = base.for_each_pair(
      [&](int64_t pair) { return static_cast<float>(-2 * pair) / static_cast<float>(base.width - 2); });
  return rotary;
}

// Pairs that turn many times within the trained length keep their speed, those that turn less than once are slowed by
// the whole factor, and those between are blended by their index (arXiv:2309.00071).
Rotary yarn(const Unscaled& base) {
  const Config& parameters = base.parameters;
  const double factor = base.factor_or_ratio();
  const auto pair_that_turns = [&](const char* key, double usual) {
    const double turns = parameters[key].truthy() ? positive(parameters[key]) : usual;
    return static_cast<double>(base.width) * std::log(static_cast<double>(base.trained_length) / (turns * kFullTurn)) /
           (2 * std::log(base.theta));
  };
  const bool whole = parameters["truncate"].flag(true);
  const double fast = pair_that_turns("beta_fast", 32);
  const double slow = pair_that_turns("beta_slow", 1);
  const double first = std::max(whole ? std::floor(fast) : fast, 0.0);
  const double last = std::min(whole ? std::ceil(slow) : slow, static_cast<double>(base.width - 1));
  const auto span = static_cast<float>(last == first ? 0.001 : last - first);

  const auto gain = [&](double weight) { return factor <= 1 ? 1 : 1 + 0.1 * weight * std::log(factor); };
  const bool weighed = parameters["mscale"].truthy() && parameters["mscale_all_dim"].truthy();
  const double usual_gain =
      weighed ? gain(parameters["mscale"].real()) / gain(parameters["mscale_all_dim"].real()) : gain(1);
  return {.frequencies = base.for_each_pair([&](int64_t pair) {
            const float kept =
                1 - std::clamp((static_cast<float>(pair) - static_cast<float>(first)) / span, 0.0F, 1.0F);
            return 1 / (static_cast<float>(factor) * base.period(pair)) * (1 - kept) + 1 / base.period(pair) * kept;
          }),
          .gain = static_cast<float>(positive(parameters["attention_factor"], usual_gain)),
          .reach = base.stretched(base.trained_length, factor)};
}

// Each pair has a factor for sequences within the trained length, and one for longer ones (arXiv:2402.13753).
Rotary longrope(const Unscaled& base) {
  const auto frequencies = [&](const Config& listed) {
    if (!listed.present()) listed.real();  // Fails, saying that it is missing.
    const std::vector<Config> factors = listed.items();
    if (std::ssize(factors) != base.pairs()) listed.refuse(text("a list of {} numbers", base.pairs()));
    return base.for_each_pair(
        [&](int64_t pair) { return 1 / (static_cast<float>(positive(factors[pair])) * base.period(pair)); });
  };
  const double factor = base.factor_or_ratio();
  const double usual_gain = factor <= 1 ? 1 : std::sqrt(1 + std::log(factor) / std::log(base.trained_length));
  return {.frequencies = frequencies(base.parameters["short_factor"]),
          .gain = static_cast<float>(positive(base.parameters["attention_factor"], usual_gain)),
          .reach = base.max_positions,
          .switch_at = base.trained_length,
          .long_frequencies = frequencies(base.parameters["long_factor"])};
}

// As yarn, but blended by the number of turns, and with no gain.
Rotary llama3(const Unscaled& base) {
  const auto factor = static_cast<float>(base.factor());
  const auto fewest = static_cast<float>(positive(base.parameters["low_freq_factor"]));
  const auto most = static_cast<float>(positive(base.parameters["high_freq_factor"]));
  return {.frequencies = base.for_each_pair([&](int64_t pair) {
            const float frequency = 1 / base.period(pair);
            const float turns = static_cast<float>(base.trained_length) / (static_cast<float>(kFullTurn) / frequency);
            const float kept = turns <= fewest ? 0 : turns >= most ? 1 : (turns - fewest) / (most - fewest);
            return (1 - kept) * frequency / factor + kept * frequency;
          }),
          .reach = base.max_positions};
}

constexpr std::pair<std::string_view, Rotary (*)(const Unscaled&)> kScalings[] = {
    {"default", plain},     {"linear", linear}, {"dynamic", dynamic}, {"yarn", yarn},
    {"longrope", longrope}, {"su", longrope},   {"llama3", llama3},
};

int64_t turned_width(const Config& parameters, const RotaryDefaults& defaults, int64_t head_size) {
  const Config given = parameters["partial_rotary_factor"];
  const double share = given.real(defaults.turned_share.value_or(1));
  if (!defaults.turned_share && share != 1) given.refuse("1");
  const auto width = static_cast<int64_t>(static_cast<double>(head_size) * std::clamp(share, 0.0, 2.0));
  if (width < 1 || width + width % 2 > head_size) {
    fail("config.json has rotary embeddings on a share of {} of heads of {}, which cannot be turned in pairs", share,
         head_size);
  }
  return width;
}

}  // namespace

RotaryDefaults read_rotary_defaults(const Config& settings, RotaryDefaults defaults) {
  defaults.theta = positive(settings["rope_theta"], defaults.theta);
  if (const Config share = settings["partial_rotary_factor"]; defaults.turned_share) {
    defaults.turned_share = share.real(defaults.turned_share);
  } else if (share.real(1) != 1) {
    share.refuse("1");
  }
  if (const Config length = settings["original_max_position_embeddings"]; length.present()) {
    defaults.trained_length = length.size();
  }
  return defaults;
}

Config rotary_parameters(const Config& settings) {
  return settings[settings["rope_scaling"].truthy() ? "rope_scaling" : "rope_parameters"];
}

Rotary read_rotary(const Config& parameters, const RotaryDefaults& defaults, int64_t head_size, int64_t max_positions) {
  for (const std::string_view layer_type : {kFullLayer, kSlidingLayer}) {
    if (parameters[layer_type].present()) parameters.refuse("the same parameters for all layers");
  }
  const Config type = parameters["rope_type"].otherwise(parameters["type"]);
  const std::string name = type.string("default");
  const auto scale = type.look_up(name == "yarn" && defaults.yarn_means_longrope ? "longrope" : name, kScalings);
  return scale({.parameters = parameters,
                .theta = positive(parameters["rope_theta"], defaults.theta),
                .width = turned_width(parameters, defaults, head_size),
                .max_positions = max_positions,
                .trained_length = defaults.trained_length.value_or(
                    parameters["original_max_position_embeddings"].size(max_positions))});
}

RotaryTables rotary_tables(Builder& b, const Rotary& rotary, ValueId positions) {
  const auto number = [&](double value) { return b.scalar(value, DType::kFloat32); };
  const ValueId places = b.cast(b.unsqueeze(positions, {2}), DType::kFloat32);
  ValueId frequencies = b.constant(rotary.frequencies, "rotary.frequencies");
  if (rotary.switch_at) {
    const ValueId excess =
        b.op("Sub", {b.op("ReduceMax", {places}), number(static_cast<double>(*rotary.switch_at - 1))});
    if (rotary.long_frequencies) {
      frequencies = b.op("Where", {b.op("Greater", {excess, number(0)}),
                                   b.constant(rotary.long_frequencies, "rotary.long_frequencies"), frequencies});
    } else {
      const ValueId stretch = b.op("Add", {b.op("Mul", {b.op("Relu", {excess}), number(rotary.growth)}), number(1)});
      frequencies =
          b.op("Mul", {frequencies, b.op("Pow", {stretch, b.constant(rotary.exponents, "rotary.exponents")})});
    }
  }
  const ValueId angles = b.op("Mul", {places, frequencies});
  const auto table = [&](const char* function) {
    const ValueId unit = b.op(function, {angles});
    return rotary.gain == 1 ? unit : b.op("Mul", {unit, number(rotary.gain)});
  };
  return {table("Cos"), table("Sin")};
}

}  // namespace burnish::models::decoder
