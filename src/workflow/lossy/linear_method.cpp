#include "workflow/lossy/linear_method.h"

#include <algorithm>

#include "base/format.h"
#include "passes/precision/narrow_caches.h"
#include "passes/precision/nbits.h"
#include "passes/precision/tables.h"
#include "targets/lower.h"
#include "workflow/lossy/bit_spread.h"
#include "workflow/lossy/shared_layers.h"
#include "workflow/sources/stored_precision.h"

namespace burnish {
namespace {

// Of Q4_0's size. The rest is for the graph, the norms and padding, and keeps the engine's file under other runtimes'
// 4-bit ones. An ONNX file needs all of its room, as it has nothing between 4 and 8 bits.
double share_for_weights(Form form) { return form == Form::kEngine ? 0.95 : 0.99; }

class LinearMethod : public Method {
 public:
  LinearMethod(const Workpiece& work, Form form, const LinearFormat& format, std::shared_ptr<LayerMoments> moments,
               std::shared_ptr<Sensitivities> sensitivities)
      : work_(work),
        form_(form),
        format_(format),
        moments_(std::move(moments)),
        sensitivities_(std::move(sensitivities)) {}

  Traits traits() const override {
    const std::string precision = precision_name(format_.weights);
    return {.name = form_ == Form::kEngine ? "engine-" + precision : text("onnx-{}-blocks", precision),
            .precision = precision,
            .form = form_,
            .description = describe(),
            .spreads_bits = sensitivities_ != nullptr};
  }

  bool takes(const Layer& layer) const override {
    if (layer.kind != Layer::Kind::kTable) return layer.kind == Layer::Kind::kLinear;
    return form_ != Form::kEngine || layer.tied != nullptr || work_.generates;
  }

  bool spread_bits(Chosen chosen, double enough) override {
    std::vector<Claim> claims;
    for (const Layer* layer : chosen) {
      if (layer->tied == nullptr && of_leading_part(*layer).empty())
        claims.push_back({layer, widths_of(*layer), sensitivities_->of(*layer, chosen)});
    }
    const auto most =
        static_cast<int64_t>(share_for_weights(form_) * static_cast<double>(q4_0_bytes(work_.graph, chosen)));
    const LayerBits fullest = burnish::spread_bits(claims, most, 0);
    const LayerBits bits = sensitivities_->are_measured() ? burnish::spread_bits(claims, most, enough) : fullest;
    for (const auto& [layer, count] : bits) {
      if (std::exchange(bits_[layer], count) == count) continue;
      for (const Node* node : layer->nodes) made_.erase(node);
    }
    return bits != fullest;
  }

  Graph emulate(Chosen chosen) override {
    make(chosen);
    const Graph graph = with_narrow_linears(work_.graph, chosen, made_);
    return form_ == Form::kEngine ? with_narrow_caches(graph) : with_tables(graph, chosen);
  }

  Lowered lower(Chosen chosen) override {
    Graph graph = emulate(chosen);
    Lowered lowered{form_ == Form::kEngine ? std::move(graph) : lower_for_target(spell_as_nbits(graph), work_.target)};
    if (work_.shared_layers != nullptr) work_.shared_layers->remember(traits().name, work_.graph, chosen, made_);
    if (!bits_.empty()) lowered.notes.push_back(describe_spread());
    return lowered;
  }

 private:
  std::string describe() const {
    const std::string weights = precision_name(format_.weights);
    if (is_floating(format_.weights))
      return text("{} weights, {} activations", weights, precision_name(format_.activations));
    std::vector<std::string> aids;
    if (work_.realistic && work_.runs_on_engine) aids.emplace_back("equalized");
    if (format_.rotates) aids.emplace_back("rotated");
    aids.emplace_back(moments_->has_products() ? "rounded by GPTQ" : "rounded to the nearest");
    const std::string scales = format_.block_size == 0 ? "by channel" : text("in blocks of {}", format_.block_size);
    return text("{} weights {}, int8 activations; {}", sensitivities_ ? "4-bit to 8-bit" : weights, scales, join(aids));
  }

  std::string describe_spread() const {
    std::map<int64_t, double> by_width;
    double weights = 0;
    double bytes = 0;
    for (const auto& [layer, bits] : bits_) {
      by_width[bits] += static_cast<double>(layer->weights);
      weights += static_cast<double>(layer->weights);
      bytes += static_cast<double>(narrow_bytes(work_.graph, *layer, format_with(bits)));
    }
    std::vector<std::string> shares;
    shares.reserve(by_width.size());
    for (const auto& [bits, count] : by_width) shares.push_back(text("{:.0f}% have {}", 100 * count / weights, bits));
    return text(
        "The weights of {} take {:.2f} bits each, with their scales: {}. Bits were spread by {}.", traits().name,
        8 * bytes / weights, join(shares),
        sensitivities_->are_measured() ? "each layer's measured loss" : "a rule, as no layer's loss was measured");
  }

  LinearFormat format_with(int64_t bits) const {
    LinearFormat format = format_;
    format.bits = bits;
    return format;
  }

  std::vector<Width> widths_of(const Layer& layer) const {
    std::vector<Width> widths;
    // MatMulNBits has nothing between 4 and 8.
    for (const int64_t bits : form_ == Form::kEngine ? Integers{4, 5, 6, 8} : Integers{4, 8}) {
      widths.push_back({bits, narrow_bytes(work_.graph, layer, format_with(bits))});
    }
    return widths;
  }

  // A tied table has none of its own, and `with_tables` rounds those of an ONNX file whose size has no limit.
  bool needs_weights(const Layer& layer) const {
    return layer.kind == Layer::Kind::kLinear || (layer.tied == nullptr && (form_ == Form::kEngine || sensitivities_));
  }

  int64_t bits_of(const Layer& layer) const { return bits_.contains(&layer) ? bits_.at(&layer) : format_.bits; }

  NarrowLinears of_leading_part(const Layer& layer) const {
    return work_.shared_layers == nullptr ? NarrowLinears()
                                          : work_.shared_layers->recall(traits().name, work_.graph, layer);
  }

  // What was made for another layer with the same weights, so that they are stored once.
  NarrowLinears of_twin(const Layer& layer) const {
    NarrowLinears made;
    for (const Layer& other : work_.layers) {
      if (!made_.contains(other.nodes.front()) || !are_twins(layer, other) || bits_of(other) != bits_of(layer))
        continue;
      for (size_t index = 0; index < layer.nodes.size(); ++index)
        made[layer.nodes[index]] = made_.at(other.nodes[index]);
      break;
    }
    return made;
  }

  void make(Chosen chosen) {
    ThreadPool pool(work_.options.threads);
    for (size_t done = 0; done < chosen.size(); ++done) {
      const Layer& layer = *chosen[done];
      if (!needs_weights(layer) || made_.contains(layer.nodes.front())) continue;
      NarrowLinears made = of_leading_part(layer);
      if (made.empty()) made = of_twin(layer);
      if (made.empty()) {
        const InputMoments* moments = is_floating(format_.weights) ? nullptr : moments_->of(layer);
        made = narrow_layer(work_.graph, layer, format_with(bits_of(layer)), moments, pool);
      }
      made_.merge(made);
      work_.progress.advance(static_cast<double>(done + 1) / static_cast<double>(chosen.size()));
    }
  }

  // `graph` has other nodes than the workpiece, but the same tables.
  Graph with_tables(const Graph& graph, Chosen chosen) const {
    const std::vector<Layer> layers = layers_of(graph);
    std::vector<const Layer*> tables;
    for (const Layer& layer : layers) {
      const auto is_same = [&](const Layer* other) {
        return work_.graph.constant(other->input) == graph.constant(layer.input);
      };
      if (layer.kind == Layer::Kind::kTable && std::ranges::any_of(chosen, is_same)) tables.push_back(&layer);
    }
    return tables.empty() ? graph : quantize_tables(graph, tables, bit_width(format_.weights));
  }

  const Workpiece& work_;
  Form form_;
  LinearFormat format_;
  std::shared_ptr<LayerMoments> moments_;
  std::shared_ptr<Sensitivities> sensitivities_;
  LayerBits bits_;
  NarrowLinears made_;
};

}  // namespace

std::unique_ptr<Method> linear_method(const Workpiece& work, Form form, const LinearFormat& format,
                                      std::shared_ptr<LayerMoments> moments,
                                      std::shared_ptr<Sensitivities> sensitivities) {
  return std::make_unique<LinearMethod>(work, form, format, std::move(moments), std::move(sensitivities));
}

}  // namespace burnish
